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
from mmovar.tasks.evaluate.results import Evaluation, Mistake, Trial, Wanted, class_results
from mmovar.tasks.labelled import Labelled, Words, read_labelled, words_of
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.source import Source


class _Scored(NamedTuple):
    """What a model says under a wording: probabilities and independent scores, ``[2, N, K]``."""

    model: str
    wording: str
    words: tuple[str, ...]
    scores: np.ndarray


def evaluate(
    data: StrPath | Labelled,
    predictors: Model | Iterable[Model],
    *,
    words: Mapping[str, str] | Sequence[Words] = (),
    prompts: Sequence[str] = (),
    descriptions: Sequence[Descriptions] = (),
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
    videos, grouping, names = read_labelled(data, empty_classes=True, **reading)
    if len(videos.classes) == 1:
        raise InputError(
            f'The data has only the class {videos.classes[0]!r}, so nothing can be wrong. Add a '
            'class of other videos.'
        )
    measure, share = ('precision', precision) if recall is None else ('recall', recall)
    if not 0 < share <= 1:
        raise InputError(f'The wanted {measure} is {share:g}. Give a share, as 0.9.')
    wanted = Wanted.model_validate(dict(measure=measure, share=share))
    wordings: list[tuple[str, Any, Descriptions, str | None]] = [('class names', names, None, None)]
    for number, given in enumerate([words] if isinstance(words, Mapping) else words, start=1):
        is_one = isinstance(given, Sequence) and len(given) == 1
        name = next(iter(given)) if is_one else f'words {number}'
        wordings.append((name, words_of(given, videos.classes), None, None))
    wordings += [(prompt, names, None, prompt) for prompt in prompts]
    for number, each in enumerate(descriptions, start=1):
        name = f'descriptions {number}' if isinstance(each, Mapping) else str(each)
        wordings.append((name, names, each, None))

    scored, causes = [], {}
    for model in [predictors] if isinstance(predictors, Model) else predictors:
        texts = [model.embed(*wording[1:]) for wording in wordings]
        tables = np.zeros((len(texts), 2, len(videos.files), len(videos.classes)))
        progress(0)
        for row, (_, found) in enumerate(score_all(model, map(Source, videos.files), texts, True)):
            if isinstance(found, VideoError):
                causes[row] = found.cause
            else:
                tables[:, :, row] = [[views.mean(dim=0).numpy() for views in it] for it in found]
            progress((row + 1) / len(videos.files))
        scored += [
            _Scored(model.name + ' --fast' * model.fast, wording, text.names, table)
            for (wording, *_), text, table in zip(wordings, texts, tables, strict=True)
        ]
        del model  # Two may not fit in memory together.

    if not (rows := [row for row in range(len(videos.files)) if row not in causes]):
        raise InputError(f'None of the videos can be read. {videos.files[0]}: {causes[0]}')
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
            classes=class_results(classes, each.words, labels, predictions, ranked, wanted),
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
        wanted=wanted,
        independent=independent,
        trials=list(map(trial, scored)),
        unreadable={videos.files[row]: causes[row] for row in sorted(causes)},
        classes=classes,
        labels=labels,
    )
