"""Measure how often the peaks of `mmovar explain`'s maps lie on the demo's moving shape."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from einops import reduce
from PIL import Image

from mmovar.demo import shapes
from mmovar.inference.explanation import explain
from mmovar.inference.loading import load_model
from mmovar.inference.scorer import Scorer

# A patch is on the shape if the shape covers this share of it.
LEAST_COVER = 0.1


def shape_patches(scorer: Scorer, silhouettes: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """Tell which patches ``[T, H, W]`` of the frames that the model samples are on the shape."""
    pixels = scorer.clips.read(silhouettes)[0, 0].numpy() / 255
    return reduce(pixels, 't (h y) (w x) -> t h w', 'mean', h=grid[0], w=grid[1]) >= LEAST_COVER


def measure(scorer: Scorer, actions: list[shapes.Action], clips: int) -> dict[str, list[float]]:
    """Film new clips, whose poses are known, and explain each for its true label."""
    random, black = np.random.default_rng(0), Image.new('RGB', (shapes.SIDE, shapes.SIDE))
    hits = defaultdict(list)
    for number in range(clips):
        action = actions[number % len(actions)]
        backwards = int(random.integers(2))
        path = shapes.random_path(action.axis, random)[:: -1 if backwards else 1]
        seen = explain(scorer, shapes.film(action, path, random), [action.names[backwards]])
        drawn = np.stack([shapes.draw(black, action.colour, action.outline, pose) for pose in path])
        on_shape = shape_patches(scorer, np.uint8(255) * (drawn > 0), seen.motion.shape[1:])
        maps = {
            'raw similarity': seen.similarity[0],
            'lowest raw similarity': -seen.similarity[0],
            'aggregated volume': seen.volume[0],
            'motion gain': seen.motion,
        }
        hits['chance'].append(on_shape.mean())
        for name, values in maps.items():
            hits[name].append(on_shape.flat[values.argmax()])
    return hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('demo', nargs='?', type=Path, default=Path('work_dirs/demo'))
    parser.add_argument('--clips', type=int, default=240, help='for base and for novel classes')
    flags = parser.parse_args()
    scorer = Scorer(load_model(flags.demo / 'simva.pth'), 'cpu')
    for part, is_base in dict(base=True, novel=False).items():
        actions = [action for action in shapes.ACTIONS if action.is_base == is_base]
        hits = measure(scorer, actions, flags.clips)
        print(f'{part}:', ', '.join(f'{name} {np.mean(hit):.0%}' for name, hit in hits.items()))


if __name__ == '__main__':
    main()
