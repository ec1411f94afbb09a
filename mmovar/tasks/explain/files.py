"""An explanation as a picture and as a video."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from mmovar.tasks.explain.maps import Explanation
from mmovar.tasks.figures import caption, save_figure
from mmovar.video import write_video

_COLOURS = colormaps['inferno']
_OPACITY = 0.7
_PANEL_PIXELS = 224
_MOST_COLUMNS = 8
_VIDEO_SECONDS = 4


class _Strip(NamedTuple):
    """Pictures ``[T, height, width, 3]``, with the range of their colours if they show a map."""

    title: str
    label: str
    pictures: np.ndarray
    scale: Normalize | None


def write_explanation(explanation: Explanation, path: Path) -> None:
    """Write a video if the suffix is ``.mp4``, and otherwise a picture."""
    strips = _strips(explanation)
    if path.suffix.lower() == '.mp4':
        write_video(path, _film(strips), fps=len(explanation.frames) / _VIDEO_SECONDS)
    else:
        save_figure(_sheet(strips), path)


def _strips(explanation: Explanation) -> list[_Strip]:
    frames = np.stack([_enlarged(frame, explanation.aspect) for frame in explanation.frames])
    grey = frames.mean(axis=-1, keepdims=True)
    # The picture under a map is grey and at full contrast, so that only the map has colour.
    grey = 255 * Normalize()(grey.ravel()).data.reshape(grey.shape)

    def overlay(title: str, label: str, maps: np.ndarray, alike: np.ndarray) -> _Strip:
        scale = Normalize(float(alike.min()), float(alike.max()))
        smooth = np.stack([_enlarged(each, explanation.aspect) for each in maps])
        colours = _COLOURS(scale(smooth), bytes=True)[..., :3]
        pictures = _OPACITY * colours + (1 - _OPACITY) * grey
        return _Strip(title, label, pictures.astype(np.uint8), scale)

    strips = [_Strip('Frames', '', frames, None)]
    if explanation.motion is not None and explanation.motion.any():
        strips.append(overlay('Motion gain', '', explanation.motion, explanation.motion))
    of_labels = {
        # What speaks against a label would take half of the colours.
        'Where the words match': None if explanation.shares is None else explanation.shares.clip(0),
        'Raw similarity': explanation.similarity,
        'Aggregated volume': explanation.volume,
    }
    for position, (label, score) in enumerate(explanation.ranking):
        name = label and f'{caption(label, 28)} ({score:.0%})'
        strips += [
            overlay(title, name, maps[position], maps)
            for title, maps in of_labels.items()
            if maps is not None
        ]
    return strips


def _enlarged(picture: np.ndarray, aspect: float) -> np.ndarray:
    """Scale a frame, or a map that covers it, to the size of a panel."""
    size = round(_PANEL_PIXELS * min(max(aspect, 1 / 3), 3)), _PANEL_PIXELS
    return cv2.resize(np.ascontiguousarray(picture), size, interpolation=cv2.INTER_CUBIC)


def _sheet(strips: list[_Strip]) -> Figure:
    """Draw a row for each strip, with time running to the right."""
    count, height, width, _ = strips[0].pictures.shape
    shown = np.linspace(0, count - 1, min(count, _MOST_COLUMNS)).round().astype(int)
    size = 1.2 * len(shown) * width / height + 0.8, 1.48 * len(strips)
    figure = Figure(size, layout='constrained')
    gaps = ((0, 0), (0, 0), (0, 6), (0, 0))
    for axes, strip in zip(figure.subplots(len(strips)), strips, strict=True):
        _show(axes, np.hstack([*np.pad(strip.pictures[shown], gaps, constant_values=255)]))
        title = f'{strip.title}: {strip.label}' if strip.label else strip.title
        axes.set_title(title, loc='left', fontsize=10, pad=4, parse_math=False)
        if strip.scale:
            place = axes.inset_axes((1.005, 0.04, 0.012, 0.92))
            bar = figure.colorbar(ScalarMappable(strip.scale, _COLOURS), place)
            bar.ax.tick_params(labelsize=7, length=2)
    return figure


def _film(strips: list[_Strip]) -> Iterator[np.ndarray]:
    """Yield each frame's panels: the frame above the motion gain, then a column for each label."""
    columns = [list(alike) for _, alike in groupby(strips, key=lambda strip: strip.label)]
    rows = max(map(len, columns))
    figure = Figure((3 * len(columns), 3.5 * rows), dpi=100, layout='constrained')
    canvas, grid = FigureCanvasAgg(figure), figure.add_gridspec(rows, len(columns))
    places = [(row, column) for column, each in enumerate(columns) for row in range(len(each))]
    images = []
    for place, strip in zip(places, strips, strict=True):
        axes = figure.add_subplot(grid[place])
        axes.set_title(f'{strip.label}\n{strip.title}', fontsize=10, parse_math=False)
        images.append(_show(axes, strip.pictures[0]))
    for frame in range(len(strips[0].pictures)):
        for image, strip in zip(images, strips, strict=True):
            image.set_data(strip.pictures[frame])
        canvas.draw()
        figure.set_layout_engine('none')  # Solving the layout again would make the panels jitter.
        yield np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _show(axes: Axes, picture: np.ndarray) -> AxesImage:
    axes.set_axis_off()
    return axes.imshow(picture)
