"""Try models and wordings on labelled videos. A model encodes a video once, for all wordings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmovar.encoding.labels import Descriptions
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, quietly
from mmovar.errors import InputError
from mmovar.tasks import intervals
from mmovar.tasks.classify import score_all
from mmovar.tasks.evaluate.events import evaluate_events
from mmovar.tasks.evaluate.results import Evaluation, Mistake, Trial, Wanted, class_results
from mmovar.tasks.evaluate.wordings import listed, wordings_of
from mmovar.tasks.labelled import Labelled, Words, read_labelled
from mmovar.tasks.recordings import Recordings
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.source import Source


class _Scored(NamedTuple):
    """What a model says under a wording: probabilities and independent scores, ``[2, N, K]``."""

    model: str
    wording: str
    words: tuple[str, ...]
    scores: np.ndarray


def evaluate(data: Any, predictors: Any, **settings: Any) -> Any:
    """Do :func:`evaluate_clips`, or with ``events``, :func:`evaluate_events`."""
    has_events = isinstance(data, Recordings) or settings.get('events') is not None
    return (evaluate_events if has_events else evaluate_clips)(data, predictors, **settings)


def evaluate_clips(
    data: StrPath | Labelled,
    predictors: Model | StrPath | Iterable[Model | StrPath],
    *,
    words: Mapping[str, str] | Sequence[Words] = (),
    prompts: str | Sequence[str] = (),
    descriptions: Descriptions | Sequence[Descriptions] = (),
    precision: float = 0.9,
    recall: float | None = None,
    independent: bool = False,
    progress: Progress = quietly,
    **reading: Any,
) -> Evaluation:
    """Measure each predictor, with the classes' names and each further wording.

    The settings are the flags of ``mmovar evaluate``, and ``reading`` is for
    :func:`mmovar.tasks.labelled.read_labelled`. ``progress`` starts again with each predictor.
    """
    videos, grouping, names, _ = data = read_labelled(data, empty_classes=True, **reading)
    if len(videos.classes) == 1:
        raise InputError(
            f'The data has only the class {videos.classes[0]!r}, so nothing can be wrong. Add a '
            'class of other videos.'
        )
    measure, share = ('precision', precision) if recall is None else ('recall', recall)
    if not 0 < share <= 1:
        raise InputError(f'The wanted {measure} is {share:g}. Give a share, as 0.9.')
    wanted = Wanted.model_validate(dict(measure=measure, share=share))
    wordings = wordings_of(names, videos.classes, words, prompts, descriptions)

    scored, causes, rows = [], {}, list(range(len(videos.files)))
    for model in listed(predictors):
        model = model if isinstance(model, Model) else Model(model)
        texts = [model.embed(*wording[1:]) for wording in wordings]
        tables = np.zeros((len(texts), 2, len(videos.files), len(videos.classes)))
        rows = _new_to(model, data, rows)
        progress(0)
        for done, (_, found) in enumerate(score_all(model, data.sources(rows), texts, True)):
            if isinstance(found, VideoError):
                causes[rows[done]] = found.cause
            else:
                tables[:, :, rows[done]] = [[each.mean(0).numpy() for each in it] for it in found]
            progress((done + 1) / len(rows))
        scored += [
            _Scored(model.name + ' --fast' * model.fast, wording, text.names, table)
            for (wording, *_), text, table in zip(wordings, texts, tables, strict=True)
        ]
        del model  # Two may not fit in memory together.

    if not scored:
        raise InputError('Give at least one predictor.')
    fitted_on, example = len(videos.files) - len(rows), rows[0]
    if not (rows := [row for row in rows if row not in causes]):
        cause = f'{videos.files[example]}: {causes[example]}'
        raise InputError(f'None of the videos can be read. {cause}')
    labels, groups = np.array(videos.labels)[rows], np.array(grouping)[rows]
    classes, first = videos.classes, scored[0].scores[0, rows].argmax(axis=1)

    def trial(each: _Scored) -> Trial:
        probabilities, ranked = each.scores[0, rows], each.scores[int(independent), rows]
        predictions, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
        correct = predictions == labels
        return Trial(
            model=each.model,
            wording=each.wording,
            top1=intervals.accuracy(correct, groups),
            mean_class_accuracy=intervals.mean_class_accuracy(correct, labels, groups),
            gain=None if each is scored[0] else intervals.gain(first == labels, correct, groups),
            classes=class_results(classes, each.words, labels, predictions, ranked, groups, wanted),
            mistakes=[
                Mistake(
                    video=videos.files[rows[n]],
                    label=classes[labels[n]],
                    predicted=classes[predictions[n]],
                    score=confidence[n],
                )
                for n in np.argsort(-confidence, kind='stable')
                if not correct[n]
            ],
            predictions=predictions,
            scores=ranked,
        )

    return Evaluation(
        videos=len(rows),
        groups=len(set(groups)),
        fitted_on=fitted_on,
        wanted=wanted,
        independent=independent,
        trials=list(map(trial, scored)),
        unreadable={videos.files[row]: causes[row] for row in sorted(causes)},
        classes=classes,
        labels=labels,
    )


def _new_to(model: Model, data: Labelled, rows: list[int]) -> list[int]:
    """Leave out the videos that a model was fitted on, and the rest of their groups."""
    if not (known := set(model.description.fitted_on)):
        return rows
    pairs = zip(data.videos.files, data.groups, strict=True)
    seen = {group for file, group in pairs if Source(file).content() in known}
    if not (rows := [row for row in rows if data.groups[row] not in seen]):
        raise InputError(
            f'{model.title} was fitted on these videos, so it would do better on them than on any '
            'new ones. Give other videos, or go by the held-out accuracy that its fitting printed.'
        )
    return rows
