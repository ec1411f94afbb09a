"""The demo's world: coloured shapes, the ways they move, and the classes that this gives."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

SIDE = 64
FRAMES = 18
COLOURS = dict(red=(225, 50, 45), green=(60, 200, 70), blue=(60, 100, 240), yellow=(235, 215, 50))
OUTLINES = dict(
    square=[(-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)],
    circle=[(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 24)],
    triangle=[(0, -1.1), (1.1, 0.9), (-1.1, 0.9)],
    diamond=[(0, -1.2), (0.9, 0), (0, 1.2), (-0.9, 0)],
)
OBJECTS = tuple(zip(COLOURS, OUTLINES, strict=True))
# The first of a pair raises one of a pose's numbers, and the second is the same film backwards.
MOTIONS = dict(
    x=('moving right', 'moving left'), y=('falling', 'rising'), radius=('growing', 'shrinking')
)
_ENDS = dict(x=(0.2, 0.8), y=(0.2, 0.8), radius=(0.1, 0.28))
_MIDDLES = dict(x=(0.35, 0.65), y=(0.35, 0.65), radius=(0.14, 0.2))
_BASE_AXES = (('x', 'y'), ('y', 'radius'), ('radius',), ('x',))


@dataclass(frozen=True)
class Action:
    """An object that moves along one axis, either way: a pair of classes."""

    colour: str
    outline: str
    axis: str
    is_base: bool

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f'{self.colour} {self.outline} {motion}' for motion in MOTIONS[self.axis])


ACTIONS = tuple(
    Action(*thing, axis, axis in base_axes)
    for thing, base_axes in zip(OBJECTS, _BASE_AXES, strict=True)
    for axis in MOTIONS
)


def random_pose(random: np.random.Generator) -> dict[str, float]:
    """Return a centre and a radius, as shares of the frame's side."""
    return {axis: random.uniform(*ends) for axis, ends in _ENDS.items()}


def random_path(axis: str, random: np.random.Generator) -> list[dict[str, float]]:
    """Return a pose for each frame, rising along the axis and middling on the others."""
    pose = {other: random.uniform(*middle) for other, middle in _MIDDLES.items()}
    low, high = _ENDS[axis]
    start, end = (high - low) * random.uniform(0, 0.15, 2)
    return [pose | {axis: value} for value in np.linspace(low + start, high - end, FRAMES)]


def random_background(random: np.random.Generator) -> Image.Image:
    blotches = random.uniform(15, 60) + random.normal(0, 7, (4, 4, 3))
    small = Image.fromarray(blotches.clip(0, 255).astype(np.uint8))
    return small.resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def draw(background: Image.Image, colour: str, outline: str, pose: dict[str, float]) -> np.ndarray:
    """Return an RGB frame ``[SIDE, SIDE, 3]``."""
    frame = background.copy()
    corners = SIDE * (np.array(OUTLINES[outline]) * pose['radius'] + (pose['x'], pose['y']))
    ImageDraw.Draw(frame).polygon(corners.flatten().tolist(), fill=COLOURS[colour])
    return np.asarray(frame)


def film(action: Action, path: list[dict[str, float]], random: np.random.Generator) -> np.ndarray:
    """Return the frames of an action's first class. Backwards, they show its second."""
    background = random_background(random)
    return np.stack([draw(background, action.colour, action.outline, pose) for pose in path])
