"""What fitting a classifier and fitting a detector share: the start, and the checkpoint."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource
from mmovar.checkpoints.files import Checkpoint, write_checkpoint
from mmovar.encoding.labels import Descriptions, vocabulary_for
from mmovar.encoding.model import Model
from mmovar.errors import InputError
from mmovar.models import TextFeatures
from mmovar.models.heads.adapted import SAME_WORDS, AdaptedHead
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes
from mmovar.tasks.results import HIDDEN, Result
from mmovar.video.files import StrPath


class Fit(Result):
    checkpoint: Annotated[Any, HIDDEN]

    def save(self, path: StrPath) -> None:
        """Write the model to use, as ``.pth`` or ``.safetensors``."""
        check_outputs([Path(path)], suffixes.CHECKPOINT)
        write_checkpoint(self.checkpoint, Path(path))


def zero_shot(model: Model) -> Model:
    """Return a model that shares this one's encoders, without any earlier fit."""
    if not model.recognizer.abilities.is_cosine:
        raise InputError(
            f"Adapting corrects a model's cosines, and this one scores with a "
            f'{type(model.recognizer.head).__name__}. Adapt its pre-trained model, or train it '
            'further with `mmovar train` and start_from.'
        )
    return model.without_fit()


def embed_classes(
    model: Model, classes: Sequence[str], words: ClassSource, descriptions: Descriptions = None
) -> TextFeatures:
    """Embed the classes' words, by which the head will know them."""
    text = model.recognizer.text_encoder(vocabulary_for(words, model.prompts, descriptions))
    alike = (text.embeddings @ text.embeddings.T).triu(1) > SAME_WORDS
    if alike.any():
        first, second = (classes[position] for position in alike.nonzero()[0])
        raise InputError(
            f'To this model, {first!r} and {second!r} are the same words. Tell them apart with '
            '--words.'
        )
    return text


def with_classifier(
    model: Model,
    classes: Sequence[str],
    words: Sequence[str],
    anchors: Tensor,
    fitted: dict[str, Tensor],
    fitted_on: Iterable[str],
    **arguments: Any,
) -> Checkpoint:
    """Return a :func:`zero_shot` model with an ``AdaptedHead`` that holds what was ``fitted``.

    If that is nothing, it scores as before, and still knows the classes' words.
    """
    arguments |= dict(classes=list(classes), words=list(words))
    arguments['average'] = model.recognizer.head.average
    head = AdaptedHead(anchors.shape[1], **arguments)
    head.load_state_dict(head.state_dict() | fitted | dict(anchors=anchors))
    return with_head(model, head, arguments, fitted_on)


def with_head(
    model: Model, head: AdaptedHead, arguments: dict[str, Any], fitted_on: Iterable[str]
) -> Checkpoint:
    """Return a :func:`zero_shot` model with a head that was built from these arguments."""
    part = dict(type=f'mmovar.{type(head).__name__}', **arguments)
    description = model.description.with_parts(head=part, distiller=None)
    weights = {name: weight.cpu() for name, weight in model.recognizer.state_dict().items()}
    weights |= head.state_dict(prefix='head.')
    return Checkpoint(weights, description.having_seen(head.classes, fitted_on))
