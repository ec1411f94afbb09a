"""An evaluation as a folder with one page, which has no script and loads only its own clips."""

import shutil
import uuid
import warnings
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined
from sklearn.metrics import precision_recall_curve, roc_curve

from mmovar.encoding.streams import Progress
from mmovar.store.atomic import PARTIAL_PREFIX, write_whole
from mmovar.tasks.evaluate.previews import Preview, write_preview
from mmovar.tasks.evaluate.results import Evaluation, Trial
from mmovar.video import VideoError, VideoWarning

PAGE = 'index.html'
_CLIPS_OF_A_TRIAL = 48


def write_report(evaluation: Evaluation, title: str, folder: Path, progress: Progress) -> Path:
    """Write a new folder, which appears whole or not at all."""
    partial = folder.with_name(f'{PARTIAL_PREFIX}{uuid.uuid4().hex}')
    worst = (each for trial in evaluation.trials for each in trial.mistakes[:_CLIPS_OF_A_TRIAL])
    videos, previews = dict.fromkeys(mistake.video for mistake in worst), {}
    try:
        for number, video in enumerate(videos, start=1):
            try:
                previews[video] = write_preview(video, partial / 'clips', str(number))
            except VideoError as error:
                warnings.warn(f'The report lacks a clip. {error}', VideoWarning, stacklevel=2)
            progress(number / len(videos))
        write_whole(partial / PAGE, render(evaluation, title, previews))
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder / PAGE


def render(evaluation: Evaluation, title: str, previews: dict[str, Preview]) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters['percent'] = lambda share: '–' if share is None else f'{100 * share:.1f}'
    template = files('mmovar.tasks.evaluate').joinpath('report.html').read_text('utf-8')
    return environment.from_string(template).render(
        title=title,
        evaluation=evaluation,
        previews=previews,
        most_clips=_CLIPS_OF_A_TRIAL,
        confusions=lambda trial: _confusions(evaluation, trial),
        curves=lambda trial, label: _curves(evaluation.labels == label, trial.scores[:, label]),
    )


def _confusions(evaluation: Evaluation, trial: Trial) -> Counter[tuple[int, int]]:
    """Count the pairs of true and predicted class. Empty cells cost the page nothing."""
    return Counter(zip(evaluation.labels.tolist(), trial.predictions.tolist(), strict=True))


def _curves(positive: np.ndarray, scores: np.ndarray) -> tuple[str, str]:
    """Return the points of the precision-recall curve and of the ROC curve."""
    precision, recall, _ = precision_recall_curve(positive, scores)
    false_alarms, hits, _ = roc_curve(positive, scores)
    # Each precision holds down to the next recall, so the line goes in steps.
    steps = recall.repeat(2)[1:-1], precision.repeat(2)[:-2]
    return _points(*steps), _points(false_alarms, hits)


def _points(across: np.ndarray, up: np.ndarray) -> str:
    """Put a line on a grid of 100 × 100, which bounds its size however many videos there are."""
    grid = np.rint(100 * np.column_stack([across, 1 - up])).astype(int)
    moves = np.diff(grid, axis=0, prepend=-1).any(axis=1)
    return ' '.join(f'{x},{y}' for x, y in grid[moves])
