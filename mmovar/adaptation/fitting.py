"""Adapt a model to labelled videos, on stored features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmovar.adaptation.correction import Correction, Examples, Settings
from mmovar.adaptation.cross_validation import fit, held_out_logits
from mmovar.catalog import VideoList
from mmovar.checkpoints.files import Checkpoint
from mmovar.errors import InputError, WeightsError
from mmovar.evaluation import intervals
from mmovar.evaluation.intervals import Estimate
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
    """Fit a head to the videos, unless the zero-shot one is better. An earlier fit is replaced.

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
    scorer = Scorer(model, device)
    text = scorer.embed(words or videos.classes)[1]
    anchors = _anchors(videos.classes, text, scorer.embed(videos.classes)[1])
    examples, present, unreadable = _read(scorer, head, text, videos, groups, progress)
    classes = tuple(videos.classes[position] for position in present)
    labels, members = examples.labels.numpy(), examples.groups.numpy()
    right = [
        each.argmax(dim=1).numpy() == labels
        for each in (examples.logits, held_out_logits(examples))
    ]
    before, after = (
        Accuracy(
            intervals.accuracy(hits, members.tolist()),
            intervals.mean_class_accuracy(hits, labels, members.tolist()),
        )
        for hits in right
    )
    settings = None
    if after.mean_class_accuracy.value >= before.mean_class_accuracy.value:
        settings, correction = fit(examples)
        config.update(type='mmovar.AdaptedHead', classes=list(classes))
        head = _adapted_head(classes, head.average, anchors[:, present], correction)
    return Adaptation(
        classes=classes,
        videos=len(examples),
        groups=len(set(members)),
        before=before,
        after=after,
        gain=intervals.gain(right[0], right[1], members.tolist()),
        settings=settings,
        lone_classes=tuple(
            name for label, name in enumerate(classes) if len(set(members[labels == label])) == 1
        ),
        unreadable=unreadable,
        head=head,
        checkpoint=_with_head(model, head, config),
    )


def _anchors(classes: Sequence[str], words: TextFeatures, names: TextFeatures) -> Tensor:
    """Return the embeddings ``[2, C, D]`` by which the head will know the classes."""
    anchors = torch.stack([words.embeddings, names.embeddings]).cpu()
    others = ~torch.eye(len(classes), dtype=torch.bool)
    same_words, same_name = (anchors @ anchors[0].T > SAME_WORDS) & others
    if same_words.any():
        first, second = (classes[position] for position in same_words.nonzero()[0])
        raise InputError(
            f'To this model, {first!r} and {second!r} are the same words. Tell them apart with '
            '--words.'
        )
    # A name that could stand for another class stands for none.
    is_shared = same_name.any(dim=1) | ((anchors[1] @ anchors[1].T > SAME_WORDS) & others).any(
        dim=1
    )
    anchors[1, is_shared] = anchors[0, is_shared]
    return anchors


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


def _adapted_head(
    classes: Sequence[str], average: str, anchors: Tensor, correction: Correction
) -> AdaptedHead:
    head = AdaptedHead(anchors.shape[2], classes, average)
    fitted = {name: torch.as_tensor(value) for name, value in vars(correction).items()}
    head.load_state_dict(dict(fitted, anchors=anchors))
    return head


def _with_head(model: LoadedModel, head: CosineHead, config: dict[str, Any]) -> Checkpoint:
    weights = {
        name: weight.cpu()
        for name, weight in model.recognizer.state_dict().items()
        if not name.startswith('head.')
    }
    description = model.description.with_parts(head=config, distiller=None)
    return Checkpoint(weights | head.state_dict(prefix='head.'), description)
