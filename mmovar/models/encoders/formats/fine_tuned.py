"""An mmovar checkpoint, whose two towers serve as the pre-trained model of another run."""

import json
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor

from mmovar.errors import WeightsError
from mmovar.models.encoders.formats.origin import Description, Origin, read_weights
from mmovar.models.state_dicts import IMAGE_TOWER, TEXT_TOWER, TOKENIZER
from mmovar.store.integrity import check_intact


def stored_model(path: Path) -> dict[str, Any] | None:
    """Return the model's config if the file is an mmovar checkpoint. No weight is read."""
    try:
        if path.suffix == '.safetensors':
            with safetensors.safe_open(path, 'pt') as file:
                return json.loads(file.metadata()['mmovar'])['model']
        return torch.load(path, 'cpu', weights_only=True, mmap=True)['mmovar']['model']
    except Exception:  # It is then read as bare weights, which says what is wrong with it.
        return None


class FineTuned(Origin):
    """Whatever else the checkpoint learnt, such as adapters or a neck, is left behind."""

    def __init__(self, path: Path, model: dict[str, Any]) -> None:
        if 'clip' not in model or model['backbone']['type'].endswith('ForeignBackbone'):
            raise WeightsError(
                f"{path} doesn't hold both towers of an image-text model, so it can't be "
                'model.clip.weights. To go on training it, set start_from.'
            )
        self._path, self._model = path, model

    def describe(self) -> Description:
        stored = self._model['data_preprocessor']
        pictures = {key: [value / 255 for value in stored[key]] for key in ('mean', 'std')}
        return Description(self._model['clip']['architecture'], pictures)

    def weights(self) -> dict[str, Tensor]:
        check_intact(self._path)
        return {
            ours + name.removeprefix(stored): weight
            for name, weight in read_weights(self._path).items()
            for stored, ours in ((IMAGE_TOWER, 'visual.'), (TEXT_TOWER, ''))
            if name.startswith(stored)
        }

    def tokenizer(self) -> bytes:
        return read_weights(self._path)[TOKENIZER].numpy().tobytes()
