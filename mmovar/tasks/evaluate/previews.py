"""Small copies of videos that any browser plays, whatever the original is."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mmovar.video import write_video
from mmovar.video.files import StrPath
from mmovar.video.reading import read_sample
from mmovar.video.sampling import sample_indices

_SHORT_SIDE = 240
_MOST_FRAMES = 240
_SLOWEST_RATE, _FASTEST_RATE = 12, 60


@dataclass(frozen=True)
class Preview:
    """A clip ``NAME.mp4`` with its poster ``NAME.jpg``, and how much faster than life it plays."""

    name: str
    speed: float


def write_preview(video: StrPath, folder: Path, name: str) -> Preview:
    """Show all of a video in a few hundred frames, speeding it up if it is long."""

    def choose(total: int, fps: float) -> np.ndarray:
        return sample_indices(total, min(total, _MOST_FRAMES))[0]

    sample = read_sample(video, choose, _SHORT_SIDE)
    _, height, width, _ = sample.frames.shape
    # Odd sides would need H.264's 4:4:4 profile, which many browsers lack.
    frames = sample.frames[:, : height // 2 * 2, : width // 2 * 2]
    lifelike = sample.fps * len(frames) / sample.total_frames
    rate = min(max(lifelike, min(sample.fps, _SLOWEST_RATE)), _FASTEST_RATE)
    write_video(folder / f'{name}.mp4', frames, rate)
    Image.fromarray(frames[len(frames) // 2]).save(folder / f'{name}.jpg')
    return Preview(name, rate / lifelike)
