"""Adapt a model to labelled videos, on stored features."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import computed_field
from torch import Tensor

from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, quietly
from mmovar.errors import InputError
from mmovar.models import TextFeatures
from mmovar.tasks import intervals
from mmovar.tasks.adapt.correction import Correction, Examples
from mmovar.tasks.adapt.cross_validation import fit, held_out_logits
from mmovar.tasks.adapt.events import adapt_events
from mmovar.tasks.adapt.heads import Fit, embed_classes, with_classifier, zero_shot
from mmovar.tasks.adapt.measures import Accuracy, accuracy_of, hits_of
from mmovar.tasks.adapt.self_training import self_train
from mmovar.tasks.adapt.unlabelled import adapt_unlabelled
from mmovar.tasks.adapt.windows import Footage, Seen, read_footage, read_videos, sources_in
from mmovar.tasks.intervals import Estimate
from mmovar.tasks.labelled import Labelled, Words, read_labelled, words_of
from mmovar.tasks.recordings import Recordings
from mmovar.tasks.results import HIDDEN
from mmovar.video.files import StrPath

_ROUNDING = 1e-9


class Adaptation(Fit):
    """An adapted model, and what cross-validation says of it.

    Attributes:
        classes: Those that have readable videos.
        before: The zero-shot model's accuracy.
        after: That of adapting, its choice of settings included, on groups that it never saw.
        gain: In top-1, on the same videos.
        settings: Those of the fit on all videos, or None if the zero-shot model was kept.
        windows: The number of unlabelled ones that it learned from too. 0 if they didn't help.
        unreadable: The cause for each video that was left out.
        lone_classes: Those whose videos are all in one group, and so are held out all at once.
    """

    format: int = 1
    classes: list[str]
    videos: int
    groups: int
    before: Accuracy
    after: Accuracy
    gain: Estimate
    settings: dict[str, float] | None
    windows: int
    unreadable: dict[str, str]
    lone_classes: Annotated[list[str], HIDDEN]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def adapted(self) -> bool:
        return self.settings is not None


def adapt(
    data: Any, predictor: Model | StrPath, *, unlabelled: bool = False, **settings: Any
) -> Any:
    """Do :func:`adapt_clips`, or with ``events``, :func:`adapt_events`.

    With ``unlabelled``, the data is footage for :func:`adapt_unlabelled`, or for
    :func:`adapt_clips` if ``labelled`` gives videos for that.
    """
    if not unlabelled:
        has_events = isinstance(data, Recordings) or settings.get('events') is not None
        return (adapt_events if has_events else adapt_clips)(data, predictor, **settings)
    if (labelled := settings.pop('labelled', None)) is None:
        return adapt_unlabelled(data, predictor, **settings)
    if settings.pop('labels', None) is not None:
        raise InputError('The labelled videos give the classes. Leave out the labels.')
    return adapt_clips(labelled, predictor, footage=data, **settings)


@torch.no_grad()
def adapt_clips(
    data: StrPath | Labelled,
    predictor: Model | StrPath,
    *,
    words: Words = (),
    footage: Footage | None = None,
    progress: Progress = quietly,
    **reading: Any,
) -> Adaptation:
    """Fit a head to the videos, if that beats the zero-shot one. The predictor is left as it is.

    An earlier fit is replaced. ``reading`` is for :func:`mmovar.tasks.labelled.read_labelled`.
    """
    videos = (data := read_labelled(data, **reading)).videos
    sources = [] if footage is None else sources_in(footage, data.fps)
    model = zero_shot(predictor if isinstance(predictor, Model) else Model(predictor))
    words = words_of(words, videos.classes)
    text = embed_classes(model, videos.classes, words)
    part = len(videos.files) / (len(videos.files) + len(sources))
    examples, present, unreadable = _read(model, text, data, lambda done: progress(part * done))
    classes, anchors = [videos.classes[at] for at in present], text.embeddings[present].cpu()
    finishes: list[Callable[[Correction], Correction]] = [lambda correction: correction]
    if sources:
        seen = read_footage(model, text, sources, lambda done: progress(part + (1 - part) * done))
        unreadable |= seen.unreadable
        finishes.append(partial(_taught, seen._replace(logits=seen.logits[:, present]), anchors))
    tries = [examples.logits[None], *held_out_logits(examples, finishes)]
    accuracies = [accuracy_of(logits, examples, classes) for logits in tries]
    # A few labelled videos often can't tell the fits apart. Then the one that saw more is taken.
    best = max(range(1, len(tries)), key=lambda number: (accuracies[number].merit, number))
    before, after, settings, fitted, windows = accuracies[0], accuracies[best], None, {}, 0
    if after.merit > before.merit + _ROUNDING:
        settings, correction = fit(examples)
        fitted = (finished := finishes[best - 1](correction))._asdict()
        windows = 0 if finished is correction else len(seen.logits)
    right = (hits_of(tries[number], examples) for number in (0, best))
    return Adaptation(
        classes=classes,
        videos=len(examples),
        groups=len(examples.groups.unique()),
        before=before,
        after=after,
        gain=intervals.gain(next(right), next(right), examples.groups.numpy()),
        settings=settings._asdict() if settings else None,
        windows=windows,
        unreadable=unreadable,
        lone_classes=[classes[n] for n, count in enumerate(examples.groups_by_class) if count == 1],
        checkpoint=with_classifier(
            model,
            classes,
            [words[at] for at in present],
            anchors,
            fitted,
            videos.files if settings else (),
            examples=len(fitted.get('points', ())),
        ),
    )


def _taught(footage: Seen, anchors: Tensor, correction: Correction) -> Correction:
    """Add what unlabelled footage teaches, starting from the correction's answers."""
    lesson = self_train(footage.embeddings, correction(footage.summaries, footage.logits), anchors)
    if not lesson.strength:
        return correction
    return correction._replace(
        weight=correction.weight + lesson.summary_weight, bias=correction.bias + lesson.bias
    )


def _read(
    model: Model, text: TextFeatures, data: Labelled, progress: Progress
) -> tuple[Examples, list[int], dict[str, str]]:
    """Return the readable videos, the classes that they are of, and the others' causes."""
    videos, groups, *_ = data
    _check_enough(videos.classes, videos.labels, groups)
    sources = data.sources(range(len(groups)))
    summaries, logits, unreadable = read_videos(model, text, sources, progress)
    rows = [row for row, source in enumerate(sources) if source.name not in unreadable]
    labels, groups = [videos.labels[row] for row in rows], [groups[row] for row in rows]
    if unreadable:
        example = ': '.join(next(iter(unreadable.items())))
        _check_enough(videos.classes, labels, groups, f'{example} The readable videos')
    present, numbers = torch.tensor(labels).unique(return_inverse=True)
    members = torch.from_numpy(np.unique(groups, return_inverse=True)[1])
    examples = Examples(summaries, logits[:, present], numbers, members)
    return examples, present.tolist(), unreadable


def _check_enough(
    classes: Sequence[str], labels: Sequence[int], groups: Sequence[str], these: str = 'The videos'
) -> None:
    if len(set(labels)) < 2:
        are = f'are all of the class {classes[labels[0]]!r}' if labels else 'are none'
        raise InputError(f'{these} {are}. Adapting needs videos of two classes or more.')
    if len(set(groups)) < 2:
        raise InputError(
            f'{these} are all in the group {groups[0]!r}, so none can be held out. Choose smaller '
            'groups.'
        )
