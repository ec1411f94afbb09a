"""Adapt a model to labelled videos, on stored features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from mmovar.adaptation.correction import Examples, Settings
from mmovar.adaptation.cross_validation import fit, held_out_hits
from mmovar.catalog import VideoList
from mmovar.checkpoints.files import Checkpoint
from mmovar.errors import InputError, WeightsError
from mmovar.evaluation import intervals
from mmovar.evaluation.intervals import Estimate
from mmovar.inference.labels import vocabulary_for
from mmovar.inference.loading import LoadedModel
from mmovar.inference.scorer import Scorer
from mmovar.inference.stored_features import Progress, stored_features
from mmovar.models import TextFeatures
from mmovar.models.heads.adapted import SAME_WORDS, AdaptedHead, summarise
from mmovar.models.heads.cosine import CosineHead
from mmovar.video import VideoError

FORMAT = 1


@dataclass(frozen=True)
class Accuracy:
    """How often a model is right about held-out videos."""

    top1: Estimate
    mean_class_accuracy: Estimate

    def to_dict(self) -> dict[str, Any]:
        return {name: estimate.to_dict() for name, estimate in vars(self).items()}


@dataclass(frozen=True)
class Adaptation:
    """An adapted model, and what cross-validation says of it.

    Attributes:
        classes: Those that have readable videos.
        before: The zero-shot model's accuracy.
        after: That of adapting, its choice of settings included, on groups that it never saw.
        gain: In top-1, on the same videos.
        settings: Those of the fit on all videos, or None if the zero-shot model was kept.
        lone_classes: Those whose videos are all in one group, and so are held out all at once.
        unreadable: The cause for each video that was left out.
        head: The head of the model to use.
        checkpoint: That whole model.
    """

    classes: tuple[str, ...]
    videos: int
    groups: int
    before: Accuracy
    after: Accuracy
    gain: Estimate
    settings: Settings | None
    lone_classes: tuple[str, ...]
    unreadable: dict[str, str]
    head: CosineHead = field(repr=False)
    checkpoint: Checkpoint = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return dict(
            format=FORMAT,
            classes=list(self.classes),
            videos=self.videos,
            groups=self.groups,
            before=self.before.to_dict(),
            after=self.after.to_dict(),
            gain=self.gain.to_dict(),
            adapted=self.settings is not None,
            settings=self.settings and self.settings._asdict(),
            unreadable=self.unreadable,
        )


@torch.no_grad()
def adapt(
    model: LoadedModel,
    videos: VideoList,
    groups: Sequence[str],
    words: Sequence[str] | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> Adaptation:
    """Fit a head to the videos, if that beats the zero-shot one. An earlier fit is replaced.

    Args:
        model: It is left as it is.
        videos: With their paths in full.
        groups: Each video's group.
        words: What each class means. By default, its name.
        device: By default a GPU, if there is one.
        progress: Shows the encoding.
    """
    if type(model.recognizer.head) not in (CosineHead, AdaptedHead):
        raise InputError(
            f"Adapting corrects a model's cosines, and this one scores with a "
            f'{type(model.recognizer.head).__name__}. Adapt its pre-trained model, or train it '
            'further with `mmovar train` and start_from.'
        )
    head: CosineHead = CosineHead(model.recognizer.head.average)
    config: dict[str, Any] = dict(type='mmovar.CosineHead', average=head.average)
    scorer, words = Scorer(model, device), words or videos.classes
    # The scorer would answer with an earlier fit's anchors.
    text = model.recognizer.text_encoder(vocabulary_for(words, model.prompts, None))
    _check_distinct(videos.classes, text)
    examples, present, unreadable = _read(scorer, head, text, videos, groups, progress)
    classes = tuple(videos.classes[position] for position in present)
    labels, members = examples.labels.numpy(), examples.groups.numpy()
    right = examples.logits.argmax(dim=1).numpy() == labels, held_out_hits(examples)
    before, after = (
        Accuracy(
            intervals.accuracy(hits, members.tolist()),
            intervals.mean_class_accuracy(hits, labels, members.tolist()),
        )
        for hits in right
    )
    settings = None
    if after.mean_class_accuracy.value > before.mean_class_accuracy.value:
        settings, correction = fit(examples)
        own = dict(classes=list(classes), words=[words[position] for position in present])
        config.update(type='mmovar.AdaptedHead', **own)
        head = AdaptedHead(text.embeddings.shape[1], average=head.average, **own)
        fitted = {name: torch.as_tensor(value) for name, value in vars(correction).items()}
        head.load_state_dict(dict(fitted, anchors=text.embeddings[present]))
    return Adaptation(
        classes=classes,
        videos=len(examples),
        groups=len(set(members)),
        before=before,
        after=after,
        gain=intervals.gain(right[0], right[1], members.tolist()),
        settings=settings,
        lone_classes=tuple(
            name
            for name, count in zip(classes, examples.groups_by_class, strict=True)
            if count == 1
        ),
        unreadable=unreadable,
        head=head,
        checkpoint=_with_head(model, head, config),
    )


def _check_distinct(classes: Sequence[str], text: TextFeatures) -> None:
    """The head will know the classes by their embeddings."""
    alike = (text.embeddings @ text.embeddings.T).triu(1) > SAME_WORDS
    if alike.any():
        first, second = (classes[position] for position in alike.nonzero()[0])
        raise InputError(
            f'To this model, {first!r} and {second!r} are the same words. Tell them apart with '
            '--words.'
        )


def _read(
    scorer: Scorer,
    head: CosineHead,
    text: TextFeatures,
    videos: VideoList,
    groups: Sequence[str],
    progress: Progress | None,
) -> tuple[Examples, list[int], dict[str, str]]:
    """Return the readable videos, the classes that they are of, and the others' causes."""
    _check_enough(videos.classes, videos.labels, groups)
    rows, summaries, logits, unreadable = [], [], [], {}
    for row, features in enumerate(stored_features(scorer, videos.files, progress=progress)):
        if isinstance(features, VideoError):
            unreadable[videos.files[row]] = features.cause
            continue
        rows.append(row)
        summaries.append(summarise(features).mean(dim=0).cpu())
        # Prediction averages the views' probabilities.
        logits.append(head(features, text).log_softmax(dim=1).logsumexp(dim=0).cpu())
    labels, groups = [videos.labels[row] for row in rows], [groups[row] for row in rows]
    if unreadable:
        example = ': '.join(next(iter(unreadable.items())))
        _check_enough(videos.classes, labels, groups, f'{example} The readable videos')
    if not torch.stack(logits).isfinite().all():
        raise WeightsError("The model's scores are not finite. Use another checkpoint.")
    present, numbers = torch.tensor(labels).unique(return_inverse=True)
    members = torch.from_numpy(np.unique(groups, return_inverse=True)[1])
    examples = Examples(torch.stack(summaries), torch.stack(logits)[:, present], numbers, members)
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


def _with_head(model: LoadedModel, head: CosineHead, config: dict[str, Any]) -> Checkpoint:
    weights = {
        name: weight.cpu()
        for name, weight in model.recognizer.state_dict().items()
        if not name.startswith('head.')
    }
    description = model.description.with_parts(head=config, distiller=None)
    return Checkpoint(weights | head.state_dict(prefix='head.'), description)
