"""Write the demo's videos into class folders."""

from pathlib import Path

import numpy as np

from mmovar.research.demo.shapes import ACTIONS, film, random_path
from mmovar.video import write_video

FPS = 12


def write_videos(folder: Path, seed: int, training: int = 32, testing: int = 20) -> None:
    """Fill ``train`` and ``base`` with the base classes and ``novel`` with the others.

    ``training`` and ``testing`` are videos a class.
    """
    random = np.random.default_rng(seed)
    for action in ACTIONS:
        parts = dict(train=training, base=testing) if action.is_base else dict(novel=testing)
        for part, count in parts.items():
            for number in range(count):
                frames = film(action, random_path(action.axis, random), random)
                for name, direction in zip(action.names, (1, -1), strict=True):
                    path = folder / part / name / f'{number:03}.mp4'
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_video(path, frames[::direction], FPS)
