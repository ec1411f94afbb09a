"""Fit a detector to recordings and their events, and choose its thresholds out of fold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit

from mmovar.encoding.labels import vocabulary_for
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, part_of, quietly
from mmovar.errors import InputError
from mmovar.models.heads.detector import DetectorHead, latest
from mmovar.tasks.adapt import detection
from mmovar.tasks.adapt.heads import Fit, embed_classes, with_head, zero_shot
from mmovar.tasks.adapt.logistic import Line
from mmovar.tasks.labelled import Words, words_of
from mmovar.tasks.matching import LabelResult, Watched, check_within, match, measure
from mmovar.tasks.recordings import FOLDS, Recording, Recordings, read_recordings
from mmovar.tasks.results import Seconds
from mmovar.tasks.timeline.false_alarms import (
    AN_HOUR,
    allowed_thresholds,
    checked_rate,
    warn_if_too_short,
)
from mmovar.tasks.timeline.finding import Timeline, find_timeline
from mmovar.tasks.timeline.judge import Judge, sliding
from mmovar.video import VideoError
from mmovar.video.files import StrPath


class Detection(Fit):
    """A detector, and what cross-validation says of it.

    Attributes:
        before: The words' figures, at the default threshold.
        after: Those of fitting, its choice of a threshold included, on footage that it never saw.
            Their thresholds are the checkpoint's.
        false_alarms: How many an hour were asked for, of each label.
        is_enough: Whether so much footage can show that rate.
    """

    format: int = 1
    recordings: int
    seconds: Seconds
    false_alarms: float
    is_enough: bool
    before: list[LabelResult]
    after: list[LabelResult]
    unreadable: dict[str, str]


class _Footage(NamedTuple):
    """All windows: their summaries ``[N, R, 2D]``, and the moment that each ends with, by video."""

    watched: Watched
    summaries: np.ndarray
    moments: list[np.ndarray]

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return np.concatenate(
            [
                detection.targets(
                    numbers * at.period,
                    [each for each in it.events if each.label in labels],
                    at.period,
                    at.window,
                )
                for (it, at), numbers in zip(self.watched, self.moments, strict=True)
            ]
        )

    def with_scores(self, label: str, scores: np.ndarray) -> Iterator[tuple[Recording, Timeline]]:
        rows = np.split(scores, np.cumsum([len(each) for each in self.moments])[:-1])
        for (it, timeline), moments, own in zip(self.watched, self.moments, rows, strict=True):
            row = np.zeros(len(timeline.best_scores), np.float32)
            row[moments] = own
            yield it, timeline.model_copy(update=dict(scores={label: row}, boxes=None))


@torch.no_grad()
def adapt_events(
    data: StrPath | Recordings,
    predictor: Model | StrPath,
    *,
    words: Words = (),
    false_alarms: float = AN_HOUR,
    within: float | None = None,
    window: float | None = None,
    progress: Progress = quietly,
    **reading: Any,
) -> Detection:
    """Fit a detector for each label. ``reading`` is for :func:`read_recordings`."""
    checked_rate(false_alarms)
    check_within(within)
    recordings, classes = read_recordings(data, **reading)
    model = zero_shot(predictor if isinstance(predictor, Model) else Model(predictor))
    if (frames := model.preprocessor.num_frames) < 2:
        raise InputError('A detector sees change, which takes two frames. Raise --frames.')
    words = words_of(words, classes)
    text = embed_classes(model, classes, words)
    period = float(sliding(model, window, None, False).period)
    judge = Judge(model, words, window=window, step=period)
    judge.names = classes
    footage, unreadable = _read(judge, recordings, progress)
    folds, seconds = _folds(footage, classes), sum(it.seen for _, it in footage.watched)
    neutral = model.recognizer.text_encoder(
        vocabulary_for(model.neutral.names, model.prompts, None)
    )
    directions = text.logit_scale * (text.embeddings - neutral.embeddings.mean(dim=0))
    fits = [
        _fit(footage, folds, label, direction, false_alarms, within)
        for label, direction in zip(classes, directions.cpu().double().numpy(), strict=True)
    ]
    own: dict[str, Any] = dict(classes=classes, words=words, num_frames=frames)
    own |= dict(thresholds=[it.threshold for _, it in fits], window=footage.watched[0][1].window)
    own['average'] = model.recognizer.head.average
    head = DetectorHead(text.embeddings.shape[1], **own)
    head.anchors = text.embeddings.cpu()
    head.weight = torch.tensor(np.stack([line.weight for line, _ in fits])).float()
    head.bias = torch.tensor([line.bias for line, _ in fits]).float()
    in_any = footage.targets(classes) != 0
    scenes, nearness = detection.scenes_of(np.split(footage.summaries, 2, axis=2)[0], folds, in_any)
    head.scenes, head.nearness = torch.tensor(scenes).float(), torch.tensor(nearness).float()
    return Detection(
        recordings=len(footage.watched),
        seconds=seconds,
        false_alarms=false_alarms,
        is_enough=warn_if_too_short(false_alarms, seconds),
        before=[measure(footage.watched, label, within) for label in classes],
        after=[result for _, result in fits],
        unreadable=unreadable,
        checkpoint=with_head(model, head, own, [it.source.name for it, _ in footage.watched]),
    )


def _read(
    judge: Judge, recordings: Sequence[Recording], progress: Progress
) -> tuple[_Footage, dict[str, str]]:
    watched, summaries, moments, unreadable = [], [], [], {}
    for done, recording in enumerate(recordings):
        show = part_of(progress, done, len(recordings))
        try:
            watched.append((recording, find_timeline(judge, recording.source, progress=show)))
        except VideoError as error:
            unreadable[recording.source.name] = error.cause
            continue
        places, rows = zip(*judge.tracker.windows(recording.source, latest, quietly), strict=True)
        summaries += [row.cpu() for row in rows]
        moments.append(np.array([round(at.start / judge.period) + at.moments - 1 for at in places]))
    if not watched:
        raise InputError(f'No recording can be read. {": ".join(next(iter(unreadable.items())))}')
    return _Footage(watched, torch.stack(summaries).numpy(), moments), unreadable


def _folds(footage: _Footage, classes: Sequence[str]) -> np.ndarray:
    """Deal the groups to folds, those with the rarest events first. Give each window's fold."""
    held = {
        (it.group_at(event.start), event.label) for it, _ in footage.watched for event in it.events
    }
    counts = Counter(label for _, label in held)
    if few := [label for label in classes if counts[label] < 2]:
        raise InputError(
            f'The events of {few[0]!r} are in {counts[few[0]]} readable recording(s) or group(s), '
            'so none can be held out. Add more, or leave the label out with --classes.'
        )
    groups = [
        it.group_at(number * timeline.period)
        for (it, timeline), numbers in zip(footage.watched, footage.moments, strict=True)
        for number in numbers
    ]
    eventful = [group for group, _ in sorted(held, key=lambda it: (counts[it[1]], it[1], it[0]))]
    folds = {group: n % FOLDS for n, group in enumerate(dict.fromkeys([*eventful, *groups]))}
    return np.array([folds[group] for group in groups])


def _fit(
    footage: _Footage,
    folds: np.ndarray,
    label: str,
    words: np.ndarray,
    rate: float,
    within: float | None,
) -> tuple[Line, LabelResult]:
    """Each fold is scored by a fit on the others, at the threshold that the others' scores give."""
    period, window = footage.watched[0][1].period, footage.watched[0][1].window
    events = [each for it, _ in footage.watched for each in it.events if each.label == label]
    truth, is_lasting = footage.targets([label]), detection.lasts(events, window)
    if not (truth == 0).any():
        raise InputError(f'{label!r} happens all the time. Add footage without it.')
    scores, shifted = np.zeros((2, len(truth)), np.float32)
    held_out = [folds == fold for fold in np.unique(folds)]
    for rows in held_out:
        line = detection.fit(footage.summaries, np.where(rows, np.nan, truth), words, is_lasting)
        scores[rows] = line.scores(footage.summaries[rows])

    def threshold_on(rows: np.ndarray) -> float:
        watched = list(footage.with_scores(label, scores * rows))
        found = {}

        def false_at(threshold: float) -> int:
            matches = match([(it, each.at(threshold)) for it, each in watched], label, within)
            found[threshold] = matches.found
            return len(matches.false)

        allowed = allowed_thresholds(false_at, rate, rows.sum() * period)
        # Of those that find the most, the middle one has room on both sides.
        most = max(found.get(each, 0) for each in allowed)
        best = [each for each in allowed if found.get(each, 0) == most]
        return best[len(best) // 2] if most else best[-1]

    for rows in held_out:
        shifted[rows] = expit(logit(scores[rows].clip(1e-9, 1 - 1e-7)) - logit(threshold_on(~rows)))
    watched = [(it, timeline.at(0.5)) for it, timeline in footage.with_scores(label, shifted)]
    result = measure(watched, label, within)
    chosen = dict(threshold=threshold_on(np.ones(len(truth), bool)))
    line = detection.fit(footage.summaries, truth, words, is_lasting)
    return line, result.model_copy(update=chosen)
