"""An evaluation as a folder with one page, which has no script and loads only its own clips."""

import shutil
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.metrics import precision_recall_curve, roc_curve

from mmovar.encoding.streams import Progress
from mmovar.store.atomic import PARTIAL_PREFIX, write_whole
from mmovar.tasks.evaluate.previews import Preview, write_preview
from mmovar.tasks.evaluate.results import Evaluation, Trial
from mmovar.video import VideoError, VideoWarning
from mmovar.video.durations import clock
from mmovar.video.source import Source

if TYPE_CHECKING:
    from mmovar.tasks.evaluate.events import EventEvaluation

PAGE = 'index.html'
_CLIPS_OF_A_TRIAL = 48
_LEAD_IN = 2


def write_report(evaluation: Evaluation, title: str, folder: Path, progress: Progress) -> Path:
    """Write a new folder, which appears whole or not at all."""
    worst = (each for trial in evaluation.trials for each in trial.mistakes[:_CLIPS_OF_A_TRIAL])
    videos = {mistake.video: Source(mistake.video) for mistake in worst}
    return _write(folder, videos, partial(render, evaluation, title), progress)


def write_event_report(
    evaluation: 'EventEvaluation', title: str, folder: Path, progress: Progress
) -> Path:
    """Likewise, with clips that start a little before each miss and each false alarm."""
    lists = (each for trial in evaluation.trials for each in (trial.misses, trial.false_alarms))
    videos = {
        event: Source(event.video, evaluation.fps).cut(max(event.start - _LEAD_IN, 0), event.end)
        for events in lists
        for event in events[: _CLIPS_OF_A_TRIAL // 2]
    }
    page = partial(_page, 'events.html', evaluation, title, clock=clock)
    return _write(folder, videos, page, progress)


def render(evaluation: Evaluation, title: str, previews: dict[str, Preview]) -> str:
    return _page(
        'report.html',
        evaluation,
        title,
        previews,
        confusions=lambda trial: _confusions(evaluation, trial),
        curves=lambda trial, label: _curves(evaluation.labels == label, trial.scores[:, label]),
    )


def _write(
    folder: Path,
    videos: Mapping[Any, Source],
    page: Callable[[dict[Any, Preview]], str],
    progress: Progress,
) -> Path:
    unfinished, previews = folder.with_name(f'{PARTIAL_PREFIX}{uuid.uuid4().hex}'), {}
    try:
        for number, (key, video) in enumerate(videos.items(), start=1):
            try:
                previews[key] = write_preview(video, unfinished / 'clips', str(number))
            except VideoError as error:
                warnings.warn(f'The report lacks a clip. {error}', VideoWarning, stacklevel=2)
            progress(number / len(videos))
        write_whole(unfinished / PAGE, page(previews))
        unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return folder / PAGE


def _page(template: str, evaluation: Any, title: str, previews: Any, **helpers: Any) -> str:
    environment = Environment(
        loader=PackageLoader('mmovar.tasks.evaluate', '.'),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters['percent'] = lambda share: '–' if share is None else f'{100 * share:.1f}'
    return environment.get_template(template).render(
        helpers, title=title, evaluation=evaluation, previews=previews, most_clips=_CLIPS_OF_A_TRIAL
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
