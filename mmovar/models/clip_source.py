"""Turn the ``clip`` entry of a config into open_clip's model, with its weights or an error."""

import json
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

import open_clip
import torch
from open_clip.factory import load_state_dict
from open_clip.pretrained import download_pretrained, download_pretrained_from_hf

from mmovar.errors import InputError, WeightsError
from mmovar.models.state_dicts import describe_mismatch

RANDOM = 'random'
_HUB = 'hf-hub:'
_CONFIG_FILE = 'open_clip_config.json'
_WEIGHT_FILES = ('open_clip_model.safetensors', 'open_clip_pytorch_model.bin')
_WAY_OUT = (
    'Set model.clip.weights to an open_clip tag, to hf-hub:ORG/NAME, to a local weights file or '
    "open_clip folder, or to 'random' for an untrained model."
)
_FOREIGN_TEXT_OPTIONS = (
    'hf_model_name',
    'hf_tokenizer_name',
    'tokenizer_type',
    'tokenizer_kwargs',
    'no_causal_mask',
    'embed_cls',
    'proj_bias',
)


class CLIPSource:
    """Where a model's CLIP comes from.

    Args:
        architecture: An open_clip model's name, or its settings. A hub repository or a folder
            brings its own, which takes this one's place.
        weights: A tag of that architecture, ``'hf-hub:ORG/NAME'``, a weights file, a folder with
            ``open_clip_config.json``, or ``'random'``.
        deferred: A checkpoint will bring the weights, so build ``architecture`` and read nothing.
    """

    def __init__(
        self,
        architecture: str | Mapping[str, Any] = 'ViT-B-16-quickgelu',
        weights: str = 'openai',
        deferred: bool = False,
    ) -> None:
        if not weights:
            raise WeightsError(f'No weights are named for CLIP. {_WAY_OUT}')
        self.weights = str(weights).removeprefix('local-dir:')
        self.deferred = deferred
        self._name = architecture if isinstance(architecture, str) else None
        preprocessing = self._tag()
        if brings_architecture(self.weights) and not deferred:
            stored = json.loads(Path(self._fetch(_CONFIG_FILE)).read_bytes())
            architecture, preprocessing = stored['model_cfg'], stored.get('preprocess_cfg', {})
        self.architecture = resolve_architecture(architecture)
        self.mean = list(preprocessing.get('mean', open_clip.OPENAI_DATASET_MEAN))
        self.std = list(preprocessing.get('std', open_clip.OPENAI_DATASET_STD))

    @classmethod
    def of(cls, clip: 'CLIPSource | Mapping[str, Any]') -> 'CLIPSource':
        """Accept the recognizer's source, or the config of a part that is used alone."""
        return clip if isinstance(clip, CLIPSource) else cls(**clip)

    @property
    def embed_dim(self) -> int:
        return self.architecture['embed_dim']

    @cached_property
    def towers(self) -> tuple[Any, Any]:
        """The image tower, and the rest of open_clip's model, which is the text tower."""
        # A fixed seed makes 'random' one set of weights, which a teacher can rebuild.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model = open_clip.CLIP(**deepcopy(self.architecture))
        if not self.deferred and self.weights != RANDOM:
            self._load_into(model)
        image_tower, model.visual = model.visual, None
        return image_tower, model

    def pretrained(self) -> 'CLIPSource':
        """Return a source of fresh towers with the pre-trained weights."""
        fresh = CLIPSource(self.architecture, self.weights, deferred=True)
        fresh.deferred, fresh._name = False, self._name
        return fresh

    def _tag(self) -> dict[str, Any]:
        """Return open_clip's record of the weights, if they are a tag."""
        return open_clip.get_pretrained_cfg(self._name, self.weights) if self._name else {}

    def _load_into(self, model: torch.nn.Module) -> None:
        path = self._weights_file()
        try:
            state = load_state_dict(path)
        except Exception as error:  # Each file format raises its own kinds.
            raise WeightsError(
                f"{path} is not a readable file of open_clip's weights ({type(error).__name__}). "
                f'It may be cut off, or a TorchScript archive. {_WAY_OUT}'
            ) from error
        for setting in ('input_resolution', 'context_length', 'vocab_size'):
            state.pop(setting, None)  # OpenAI's files keep these among the weights.
        if mismatch := describe_mismatch(model.state_dict(), state):
            raise WeightsError(
                f"{path} doesn't fit {self._name or 'this CLIP architecture'}: {mismatch}. "
                'Set model.clip.architecture to the one that these weights were trained with.'
            )
        model.load_state_dict(state)

    def _weights_file(self) -> str:
        if brings_architecture(self.weights):
            return self._fetch(*_WEIGHT_FILES)
        if Path(self.weights).is_file():
            return self.weights
        name = self._name or self._known_name()
        tag = open_clip.get_pretrained_cfg(name, self.weights)
        if not tag:
            tags = ', '.join(open_clip.list_pretrained_tags_by_model(name)) or 'none'
            raise WeightsError(
                f"CLIP's weights {self.weights!r} are neither a file nor a tag of this "
                f'architecture (its tags: {tags}). {_WAY_OUT}'
            )
        if tag.get('quick_gelu', False) != self.architecture.get('quick_gelu', False):
            raise WeightsError(
                f'The weights {self.weights!r} were trained with another activation than {name} '
                f"has. Set model.clip.architecture='{name}-quickgelu'."
            )
        try:
            return download_pretrained(tag)
        except OSError as error:
            raise self._download_error() from error

    def _known_name(self) -> str:
        """Tags belong to names, and a checkpoint stores only the settings."""
        names = open_clip.list_models()
        return next((n for n in names if open_clip.get_model_config(n) == self.architecture), '')

    def _fetch(self, *filenames: str) -> str:
        """Return the first of these files that the hub repository or the folder has."""
        if self.weights.startswith(_HUB):
            try:
                # Asked for the last, open_clip tries its safetensors twin first.
                return download_pretrained_from_hf(self.weights.removeprefix(_HUB), filenames[-1])
            except OSError as error:
                raise self._download_error() from error
        for filename in filenames:
            if (path := Path(self.weights, filename)).is_file():
                return str(path)
        raise WeightsError(f'The folder {self.weights} has no {filenames[0]}. {_WAY_OUT}')

    def _download_error(self) -> WeightsError:
        return WeightsError(
            f"CLIP's weights {self.weights!r} could not be downloaded. Without a connection, copy "
            f'{_WEIGHT_FILES[0]} to this machine and set model.clip.weights to its path.'
        )


def brings_architecture(weights: str) -> bool:
    """Whether these weights come with their own architecture."""
    return weights.startswith((_HUB, 'local-dir:')) or Path(weights).is_dir()


def is_a_place(weights: str) -> bool:
    """Whether these weights are named by a path or a repository, and not by a tag."""
    return '/' in weights or '.' in weights


def is_at_hand(weights: str) -> bool:
    """Whether these weights are a repository, or a file or folder that is there."""
    return brings_architecture(weights) or Path(weights).is_file()


def resolve_architecture(architecture: str | Mapping[str, Any]) -> dict[str, Any]:
    """Return an architecture's settings as plain data, having checked that it is a CLIP ViT."""
    settings: Any = architecture
    if isinstance(architecture, str):
        if architecture not in open_clip.list_models():
            raise InputError(
                f'open_clip has no architecture {architecture!r}. Name one such as '
                "'ViT-B-16-quickgelu'; a hub repository or a folder goes in model.clip.weights."
            )
        settings = open_clip.get_model_config(architecture)
    settings = json.loads(json.dumps(settings))
    vision, text = settings.get('vision_cfg', {}), settings.get('text_cfg', {})
    is_clip_vit = (
        {'embed_dim', 'vision_cfg', 'text_cfg'} <= settings.keys()
        and not {'custom_text', 'multimodal_cfg', 'init_logit_bias'} & settings.keys()
        and isinstance(vision.get('layers', 12), int)
        and vision.get('pool_type', 'tok') == 'tok'
        and not any(vision.get(option) for option in ('timm_model_name', 'attentional_pool'))
        and text.get('pool_type', 'argmax') == 'argmax'
        and not any(text.get(option) for option in _FOREIGN_TEXT_OPTIONS)
    )
    if not is_clip_vit:
        raise InputError(
            f"{architecture} is not a CLIP ViT with a class token and CLIP's own text encoder. "
            'Choose one such as ViT-B-16, ViT-B-32 or ViT-L-14, or put another image tower in '
            'mmovar.ForeignBackbone.'
        )
    return settings
