"""A folder or repository that transformers saved. transformers itself isn't needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import open_clip
from PIL.Image import Resampling
from torch import Tensor

from mmovar.errors import WeightsError
from mmovar.models.encoders.architecture import INPUTS
from mmovar.models.encoders.formats import transformers_config as configs
from mmovar.models.encoders.formats import transformers_names as names
from mmovar.models.encoders.formats.origin import (
    TOKENIZER_FILE,
    Description,
    Origin,
    describe_tokenizer,
    read_weights,
)
from mmovar.models.encoders.names import TRANSFORMERS_CONFIG, WAY_OUT, XCLIP, XCLIP_TOWERS
from mmovar.models.encoders.places import Place

_SHARD_INDEX = 'model.safetensors.index.json'


@dataclass(frozen=True)
class _Kind:
    """How to read one ``model_type``. ``pictures`` are its processor's defaults."""

    settings: Callable[[Mapping[str, Any]], dict[str, Any]]
    weights: Callable[[Mapping[str, Tensor]], dict[str, Tensor]]
    pictures: Mapping[str, Any]


_CLIP_PICTURES = dict(
    image_mean=open_clip.OPENAI_DATASET_MEAN,
    image_std=open_clip.OPENAI_DATASET_STD,
    do_center_crop=True,
)
_SIGLIP_PICTURES = dict(image_mean=[0.5] * 3, image_std=[0.5] * 3, do_center_crop=False)
_KINDS = {
    'clip': _Kind(configs.clip_settings, names.clip_weights, _CLIP_PICTURES),
    'xclip': _Kind(configs.clip_settings, names.xclip_tower_weights, _CLIP_PICTURES),
    'siglip': _Kind(configs.siglip_settings, names.siglip_weights, _SIGLIP_PICTURES),
}


class TransformersFolder(Origin):
    """CLIP or SigLIP. With ``towers_only``, also the CLIP inside an X-CLIP."""

    def __init__(self, place: Place, towers_only: bool = False) -> None:
        self._place = place
        self._config = place.settings(TRANSFORMERS_CONFIG)
        kind = self._config.get('model_type')
        if kind == 'xclip' and not towers_only:
            raise WeightsError(
                f'{place} holds a whole X-CLIP, which is a checkpoint: give it to `mmovar test` as '
                f'one, or set start_from to it. For the two CLIP towers inside {XCLIP}, set '
                f'--model or model.clip.weights to {XCLIP_TOWERS}.'
            )
        if kind not in _KINDS:
            raise WeightsError(
                f"{place} holds a model of the type {kind!r}. Of transformers' types, mmovar reads "
                f"'clip' and 'siglip', which SigLIP 2 at a fixed size has too. {WAY_OUT}"
            )
        self._kind = _KINDS[kind]

    def describe(self) -> Description:
        settings = self._kind.settings(self._config)
        given = {key: value for key, value in self._processor().items() if value is not None}
        pictures = {**self._kind.pictures, **given}
        inputs: dict[str, Any] = dict(
            mean=list(pictures['image_mean']),
            std=list(pictures['image_std']),
            squash=not pictures['do_center_crop'],
            interpolation=Resampling(pictures.get('resample', Resampling.BICUBIC)).name.lower(),
        )
        if settings['text_cfg']['vocab_size'] != configs.CLIP_TOKENS:
            # SigLIP 2 learnt from lower case too, but its tokenizer.json leaves that to the caller.
            inputs['tokenizer'] = describe_tokenizer(self._place, clean='lower')
        return Description({**settings, INPUTS: inputs}, inputs)

    def revision(self) -> str | None:
        return self._place.revision

    def weights(self) -> dict[str, Tensor]:
        return self._kind.weights(self.stored_weights())

    def stored_weights(self) -> dict[str, Tensor]:
        """Return the weights under transformers' own names."""
        files = [self._place.first('model.safetensors', _SHARD_INDEX, 'pytorch_model.bin')]
        if files[0].name == _SHARD_INDEX:
            shards = set(self._place.settings(_SHARD_INDEX).get('weight_map', {}).values())
            files = [self._place.first(shard) for shard in sorted(shards)]
        return {name: weight for file in files for name, weight in read_weights(file).items()}

    def tokenizer(self) -> bytes:
        return self._place.first(TOKENIZER_FILE).read_bytes()

    def _processor(self) -> dict[str, Any]:
        """transformers 5 nests what earlier releases gave a file of its own."""
        return self._place.settings('preprocessor_config.json') or self._place.settings(
            'processor_config.json'
        ).get('image_processor', {})
