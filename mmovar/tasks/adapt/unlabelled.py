"""Adapt a model to footage that has no labels, from the words alone."""

import torch
import torch.nn.functional as F
from pydantic import computed_field

from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.encoding.labels import Descriptions
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, quietly
from mmovar.errors import InputError
from mmovar.tasks.adapt.heads import Fit, embed_classes, with_classifier, zero_shot
from mmovar.tasks.adapt.self_training import self_train
from mmovar.tasks.adapt.windows import Footage, read_footage, sources_in
from mmovar.tasks.labelled import Words, words_of
from mmovar.tasks.results import Result
from mmovar.video.files import StrPath


class ClassShare(Result):
    """The share of the windows that get a class."""

    name: str
    before: float
    after: float


class SelfTraining(Fit):
    """A model that was adapted without labels, so with no accuracy to give.

    Attributes:
        videos: The number of readable ones.
        windows: The number of clips, and of long videos' windows, that it learned from.
        balance: How evenly they seem to show the classes, from 0 to 1.
        strength: How much of the fit that and their number allowed, from 0 to 1.
        changed: The share of the windows whose class it changes.
        unreadable: The cause for each video that was left out.
    """

    format: int = 1
    classes: list[ClassShare]
    videos: int
    windows: int
    balance: float
    strength: float
    changed: float
    unreadable: dict[str, str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def adapted(self) -> bool:
        return self.strength > 0


@torch.no_grad()
def adapt_unlabelled(
    footage: Footage,
    predictor: Model | StrPath,
    *,
    labels: ClassSource | None = None,
    descriptions: Descriptions = None,
    words: Words = (),
    fps: float | None = None,
    progress: Progress = quietly,
) -> SelfTraining:
    """Fit a head to the footage, as far as that is safe. The predictor is left as it is."""
    sources = sources_in(footage, fps)
    model = zero_shot(predictor if isinstance(predictor, Model) else Model(predictor))
    classes = read_classes(labels := model.labels(labels)).names
    if len(classes) < 3:
        raise InputError(
            'Adapting without labelled videos needs three labels or more. With two, footage of one '
            'action can pass for both, and be split between them. Add labels for what else the '
            'footage shows, or label two videos of each class.'
        )
    meanings = words_of(words, classes)
    # A benchmark's name brings its descriptions along.
    text = embed_classes(model, classes, meanings if words else labels, descriptions)
    seen = read_footage(model, text, sources, progress)
    lesson = self_train(seen.embeddings, seen.logits, text.embeddings.cpu())
    before = seen.logits.argmax(dim=1)
    after = (seen.logits + F.linear(seen.embeddings, lesson.weight, lesson.bias)).argmax(dim=1)
    shares = ((it.bincount(minlength=len(classes)) / len(it)).tolist() for it in (before, after))
    fitted = dict(weight=lesson.summary_weight, bias=lesson.bias)
    return SelfTraining(
        classes=[
            ClassShare(name=name, before=old, after=new)
            for name, old, new in zip(classes, *shares, strict=True)
        ],
        videos=len(sources) - len(seen.unreadable),
        windows=len(before),
        balance=lesson.balance,
        strength=lesson.strength,
        changed=float((before != after).double().mean()),
        unreadable=seen.unreadable,
        # It saw no label, so labels for this very footage still test it.
        checkpoint=with_classifier(
            model, classes, meanings, text.embeddings, fitted, (), exhaustive=False
        ),
    )
