"""Adapt a model to labelled videos, on stored features."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import computed_field
from torch import Tensor

from mmovar.encoding.clips import Clip
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, quietly
from mmovar.encoding.whole import whole_videos
from mmovar.errors import InputError, WeightsError
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.heads.adapted import AdaptedHead, summarise
from mmovar.models.heads.cosine import CosineHead
from mmovar.tasks import intervals
from mmovar.tasks.adapt.correction import Examples
from mmovar.tasks.adapt.cross_validation import fit, held_out_hits
from mmovar.tasks.adapt.events import adapt_events
from mmovar.tasks.adapt.heads import Fit, embed_classes, with_head, zero_shot
from mmovar.tasks.intervals import Estimate
from mmovar.tasks.labelled import Labelled, Words, read_labelled, words_of
from mmovar.tasks.recordings import Recordings
from mmovar.tasks.results import HIDDEN, Result
from mmovar.video import VideoError
from mmovar.video.files import StrPath


class Accuracy(Result):
    """How often a model is right about held-out videos."""

    top1: Estimate
    mean_class_accuracy: Estimate


class Adaptation(Fit):
    """An adapted model, and what cross-validation says of it.

    Attributes:
        classes: Those that have readable videos.
        before: The zero-shot model's accuracy.
        after: That of adapting, its choice of settings included, on groups that it never saw.
        gain: In top-1, on the same videos.
        settings: Those of the fit on all videos, or None if the zero-shot model was kept.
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
    unreadable: dict[str, str]
    lone_classes: Annotated[list[str], HIDDEN]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def adapted(self) -> bool:
        return self.settings is not None


def adapt(data: Any, predictor: Model | StrPath, **settings: Any) -> Any:
    """Do :func:`adapt_clips`, or with ``events``, :func:`adapt_events`."""
    has_events = isinstance(data, Recordings) or settings.get('events') is not None
    return (adapt_events if has_events else adapt_clips)(data, predictor, **settings)


@torch.no_grad()
def adapt_clips(
    data: StrPath | Labelled,
    predictor: Model | StrPath,
    *,
    words: Words = (),
    progress: Progress = quietly,
    **reading: Any,
) -> Adaptation:
    """Fit a head to the videos, if that beats the zero-shot one. The predictor is left as it is.

    An earlier fit is replaced. ``reading`` is for :func:`mmovar.tasks.labelled.read_labelled`.
    """
    videos = (data := read_labelled(data, **reading)).videos
    model = zero_shot(predictor if isinstance(predictor, Model) else Model(predictor))
    cosine, words = model.recognizer.head, words_of(words, videos.classes)
    text = embed_classes(model, videos.classes, words)
    examples, present, unreadable = _read(model, cosine, text, data, progress)
    classes = [videos.classes[position] for position in present]
    labels, members = examples.labels.numpy(), examples.groups.numpy()
    right = examples.logits.argmax(dim=1).numpy() == labels, held_out_hits(examples)
    before, after = (
        Accuracy(
            top1=intervals.accuracy(hits, members),
            mean_class_accuracy=intervals.mean_class_accuracy(hits, labels, members),
        )
        for hits in right
    )
    # Without a fit, this head scores as the zero-shot one, and still knows the classes' words.
    own: dict[str, Any] = dict(classes=classes, words=[words[at] for at in present])
    own['average'] = cosine.average
    head, settings = AdaptedHead(text.embeddings.shape[1], **own), None
    head.anchors = text.embeddings[present].cpu()
    if after.mean_class_accuracy.value > before.mean_class_accuracy.value:
        settings, correction = fit(examples)
        fitted = {name: torch.as_tensor(value) for name, value in vars(correction).items()}
        head.load_state_dict(dict(fitted, anchors=head.anchors))
    return Adaptation(
        classes=classes,
        videos=len(examples),
        groups=len(set(members)),
        before=before,
        after=after,
        gain=intervals.gain(right[0], right[1], members),
        settings=settings._asdict() if settings else None,
        unreadable=unreadable,
        lone_classes=[classes[n] for n, count in enumerate(examples.groups_by_class) if count == 1],
        checkpoint=with_head(model, head, own, videos.files if settings else ()),
    )


def _read(
    model: Model, head: CosineHead, text: TextFeatures, data: Labelled, progress: Progress
) -> tuple[Examples, list[int], dict[str, str]]:
    """Return the readable videos, the classes that they are of, and the others' causes."""
    videos, groups, *_ = data
    _check_enough(videos.classes, videos.labels, groups)

    def seen(features: VideoFeatures) -> Tensor:
        # Prediction averages the probabilities of views and of windows.
        each = torch.cat([summarise(features), head(features, text).double().softmax(1)], 1)
        return model.pooled(each, features).cpu()

    rows, means, unreadable = [], [], {}
    sources = data.sources(range(len(groups)))
    for row, (source, video) in enumerate(whole_videos(model, sources, stored=True)):
        progress(row / len(groups))
        try:
            if isinstance(video, VideoError):
                raise video
            if isinstance(video, Clip):
                means.append(seen(video.features()).mean(dim=0))
            else:
                means.append(video.summary(seen).mean)
            rows.append(row)
        except VideoError as error:
            unreadable[source.name] = error.cause
    labels, groups = [videos.labels[row] for row in rows], [groups[row] for row in rows]
    if unreadable:
        example = ': '.join(next(iter(unreadable.items())))
        _check_enough(videos.classes, labels, groups, f'{example} The readable videos')
    table, count = torch.stack(means), len(videos.classes)
    summaries, logits = table[:, :-count].float(), table[:, -count:].log().float()
    if not logits.isfinite().all():
        raise WeightsError("The model's scores are not finite. Use another checkpoint.")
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
