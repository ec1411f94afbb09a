"""Turn the ``clip`` entry of a config into an image-text model, with its weights or an error."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmovar.catalog.prompts.templates import PromptSettings
from mmovar.errors import WeightsError
from mmovar.models.encoders import names
from mmovar.models.encoders.architecture import INPUTS, is_classic, resolve_architecture
from mmovar.models.encoders.building import build_model
from mmovar.models.encoders.formats.fine_tuned import FineTuned, stored_model
from mmovar.models.encoders.formats.open_clip_files import (
    OpenClipFile,
    OpenClipFolder,
    OpenClipTag,
    pictures_of,
    tag_record,
)
from mmovar.models.encoders.formats.origin import Description, Origin
from mmovar.models.encoders.formats.transformers_files import TransformersFolder
from mmovar.models.encoders.names import RANDOM
from mmovar.models.encoders.places import Folder, Place, Repository
from mmovar.models.state_dicts import describe_mismatch


class CLIPSource:
    """Where a recognizer's pre-trained image-text model comes from, and what it expects.

    Args:
        architecture: An open_clip model's name, or its settings. Only a tag, a bare weights file
            and ``'random'`` need it. Other weights bring their own, which takes this one's place.
        weights: A short name such as ``'siglip'``, a hub name, a folder, an mmovar checkpoint, a
            weights file, a tag of the architecture, or ``'random'``. See docs/models.md.
        deferred: A checkpoint will bring the weights, so build ``architecture`` and read nothing.
        revision: Of the weights' repository on the hub. ``weights='NAME@REVISION'`` says it too.

    Attributes:
        architecture: Plain data from which the model can be built again offline.
        weights: A name that finds the weights again.
        mean: Of each channel, for pixels from 0 to 1. Likewise ``std``.
    """

    def __init__(
        self,
        architecture: str | Mapping[str, Any] = names.CLIP_ARCHITECTURE,
        weights: str = 'openai',
        deferred: bool = False,
        revision: str | None = None,
    ) -> None:
        if not weights:
            raise WeightsError(f'No weights are named for the model. {names.WAY_OUT}')
        if names.is_short_name(str(weights)) and not deferred:
            architecture = names.CLIP_ARCHITECTURE  # The others bring theirs.
        self.weights = names.full_name(str(weights))
        self.deferred = deferred
        self._revision = names.split_revision(str(weights))[1] or revision
        self._name = architecture if isinstance(architecture, str) else None
        self._given = architecture
        description = self._describe()
        self.architecture = resolve_architecture(description.architecture)
        pictures = pictures_of(description.pictures)
        self.mean: list[float] = pictures['mean']
        self.std: list[float] = pictures['std']

    @classmethod
    def of(cls, clip: 'CLIPSource | Mapping[str, Any]') -> 'CLIPSource':
        """Accept the recognizer's source, or the config of a part that is used alone."""
        return clip if isinstance(clip, CLIPSource) else cls(**clip)

    @property
    def revision(self) -> str | None:
        """The hub's commit that the weights come from, if they do."""
        return (
            self._revision if self.deferred or self.weights == RANDOM else self._origin.revision()
        )

    @property
    def embed_dim(self) -> int:
        return self.architecture['embed_dim']

    @property
    def image_size(self) -> int:
        size = self.architecture['vision_cfg'].get('image_size', 224)
        return size if isinstance(size, int) else min(size)

    @property
    def squash(self) -> bool:
        """Whether pictures are squashed to the square, and not cropped."""
        return self.architecture.get(INPUTS, {}).get('squash', False)

    @property
    def interpolation(self) -> str:
        """Pillow's name for the filter that its pictures are resized with."""
        return self.architecture.get(INPUTS, {}).get('interpolation', 'bicubic')

    @property
    def prompts(self) -> PromptSettings:
        """For a config that states none. Plain CLIP's published figures are for bare names."""
        return 'name' if is_classic(self.architecture) else 'photo_of'

    @property
    def tokenizer_record(self) -> dict[str, Any] | None:
        """What the architecture says of a tokenizer other than CLIP's."""
        return self.architecture.get(INPUTS, {}).get('tokenizer')

    @cached_property
    def towers(self) -> tuple[Any, Any]:
        """The image tower, and the rest of open_clip's model, which is the text tower."""
        is_random = self.weights == RANDOM and not self.deferred
        model: Any = build_model(self.architecture, initialise=is_random)
        if not is_random and not self.deferred:
            self._load_into(model)
        image_tower, model.visual = model.visual, None
        return image_tower, model

    def tokenizer_file(self) -> Tensor | None:
        """Return the bytes of a tokenizer other than CLIP's, or room for a checkpoint's."""
        if not (record := self.tokenizer_record):
            return None
        if self.deferred:
            return torch.zeros(record['length'], dtype=torch.uint8)
        return torch.frombuffer(bytearray(self._origin.tokenizer()), dtype=torch.uint8).clone()

    def pretrained(self) -> 'CLIPSource':
        """Return a source of fresh towers with the pre-trained weights."""
        fresh = copy(self)
        fresh.deferred = False
        vars(fresh).pop('towers', None)
        return fresh

    def _describe(self) -> Description:
        if self.weights != RANDOM and not self.deferred:
            return self._origin.describe()
        settings = resolve_architecture(self._given)
        inputs = settings.get(INPUTS, {})
        if not self.deferred:
            inputs.pop('tokenizer', None)  # Random weights have learnt none.
        elif self._name:
            return Description(settings, tag_record(self._name, self.weights, settings))
        return Description(settings, inputs)

    @cached_property
    def _origin(self) -> Origin:
        if place := _place_of(self.weights, self._revision):
            # Knowing the format saves asking the hub, each time, for a file that isn't there.
            if place in (Repository(names.XCLIP), Repository(names.SIGLIP)):
                return TransformersFolder(place, towers_only=self.weights == names.XCLIP_TOWERS)
            found = place.first(names.OPEN_CLIP_CONFIG, names.TRANSFORMERS_CONFIG)
            is_open_clips = found.name == names.OPEN_CLIP_CONFIG
            return OpenClipFolder(place) if is_open_clips else TransformersFolder(place)
        path = Path(self.weights)
        if path.is_file() and (model := stored_model(path)):
            return FineTuned(path, model)
        settings = resolve_architecture(self._given)
        if path.is_file():
            return OpenClipFile(path, settings)
        return OpenClipTag(self.weights, self._name, settings, self._revision)

    def _load_into(self, model: nn.Module) -> None:
        expected, state = model.state_dict(), self._origin.weights()
        for name in {'logit_scale', 'logit_bias'} & expected.keys() & state.keys():
            state[name] = state[name].reshape(expected[name].shape)  # Some files have [1] for [].
        if mismatch := describe_mismatch(expected, state):
            raise WeightsError(
                f"The weights {self.weights!r} don't fit their architecture: {mismatch}. For a "
                'bare file, set --clip-architecture or model.clip.architecture to the one that '
                'it was trained with.'
            )
        model.load_state_dict(state)


def brings_architecture(weights: str) -> bool:
    """Whether these weights come with their own architecture."""
    name = names.full_name(weights)
    if names.is_short_name(weights) or weights.startswith('local-dir:') or _place_of(name):
        return True
    return Path(name).is_file() and stored_model(Path(name)) is not None


def is_a_place(weights: str) -> bool:
    """Whether these weights are named by a path or a repository, and not by a tag."""
    return '/' in weights or '.' in weights


def is_at_hand(weights: str) -> bool:
    """Whether these weights are a short name, a repository, or a file or folder that is there."""
    return Path(names.full_name(weights)).is_file() or brings_architecture(weights)


def _place_of(weights: str, revision: str | None = None) -> Place | None:
    if weights.startswith(names.HUB):
        return Repository(weights.removeprefix(names.HUB), revision)
    if weights == names.XCLIP_TOWERS:
        return Repository(names.XCLIP, revision)
    is_folder = weights not in ('', RANDOM) and Path(weights).is_dir()
    return Folder(Path(weights)) if is_folder else None
