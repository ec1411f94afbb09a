"""A picture of a subset's confusion matrix."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mmovar.training.metrics.accuracy import SubsetResult

_MOST_NAMED = 200
_MOST_CELLS = 1000


def confusion_matrix(result: SubsetResult) -> np.ndarray:
    """Count each true class's (row) predictions (column). Past 1,000 classes, cells merge."""
    classes = len(result.subset.classes)
    counts, _, _ = np.histogram2d(
        result.labels, result.predictions, min(classes, _MOST_CELLS), [(-0.5, classes - 0.5)] * 2
    )
    return counts


def draw_confusion(result: SubsetResult, path: Path) -> None:
    counts, names = confusion_matrix(result), result.subset.classes
    named = len(names) <= _MOST_NAMED
    inches = 5 + 0.11 * len(names) if named else 10
    figure = Figure(figsize=(inches, inches))
    axes = figure.subplots()
    image = axes.imshow(
        100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1),
        cmap='Blues',
        vmin=0,
        vmax=100,
        extent=(-0.5, len(names) - 0.5, len(names) - 0.5, -0.5),
    )
    if named:
        # Without parse_math=False, dollar signs in a name would start a formula.
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7, parse_math=False)
        axes.set_yticks(range(len(names)), names, fontsize=7, parse_math=False)
    axes.set(xlabel='Predicted class', ylabel='True class')
    figure.colorbar(image, shrink=0.6, label='% of the true class')
    figure.savefig(path, dpi=100, bbox_inches='tight')
