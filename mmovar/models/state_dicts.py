"""Tell pre-trained weights from new ones, and say how two sets of weights differ."""

import re
from collections.abc import Mapping

from torch import Tensor, nn

IMAGE_TOWER = 'backbone.tower.'
TEXT_TOWER = 'text_encoder.tower.'
TOKEN_TABLE = f'{TEXT_TOWER}token_embedding.weight'
TOKENIZER = 'text_encoder.tokenizer_file'


def is_pretrained(name: str) -> bool:
    """Whether a weight came pre-trained. A part keeps those in a module called ``tower``."""
    return 'tower' in name.split('.')[:-1]


def unwrapped_name(name: str) -> str:
    """Drop what ``torch.compile`` and DDP add to a weight's name, around any module."""
    return re.sub(r'(?<![^.])(_orig_mod|module)\.', '', name)


def tower_weights(image_tower: nn.Module, text_tower: nn.Module) -> dict[str, Tensor]:
    """Return CLIP's weights under the names that they have in a recognizer."""
    return {
        **image_tower.state_dict(prefix=IMAGE_TOWER),
        **text_tower.state_dict(prefix=TEXT_TOWER),
    }


def describe_mismatch(expected: Mapping[str, Tensor], given: Mapping[str, Tensor]) -> str:
    """Say what keeps ``given`` from loading as ``expected``, or return an empty string."""
    faults = {
        'missing': [name for name in expected if name not in given],
        'unexpected': [name for name in given if name not in expected],
        'of another shape': [
            name
            for name, weight in expected.items()
            if name in given and getattr(given[name], 'shape', None) != weight.shape
        ],
    }
    return '; '.join(
        f'{len(names)} weights are {fault}, such as {names[0]}'
        for fault, names in faults.items()
        if names
    )
