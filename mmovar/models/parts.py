"""Build a slot's part, and hand it what it asks for."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from mmaction.registry import MODELS
from torch.utils.checkpoint import checkpoint

from mmovar.errors import InputError
from mmovar.models.clip_source import CLIPSource


def build_part(config: Mapping[str, Any], **offered: Any) -> Any:
    """Build ``config``, filling in each offered argument that its constructor names."""
    kind = config['type']
    part = MODELS.get(kind) if isinstance(kind, str) else kind
    if part is None:
        raise InputError(f'No part is registered as {kind!r}. Is its module in custom_imports?')
    names = inspect.signature(part).parameters
    wanted = {name: value for name, value in offered.items() if name in names and value is not None}
    return MODELS.build(wanted | dict(config))


def preprocessing_for(source: CLIPSource, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the config of the data preprocessor, whose normalisation defaults to the encoder's."""
    for key in ('mean', 'std'):
        if len((given or {}).get(key) or 'rgb') != 3:
            raise InputError(f'model.data_preprocessor.{key} needs three numbers: R, G and B.')
    return {
        'type': 'mmaction.ActionDataPreprocessor',
        'mean': [255 * value for value in source.mean],
        'std': [255 * value for value in source.std],
        'format_shape': 'NCTHW',
        **(given or {}),
    }


def run_block(block: Callable[..., Any], *inputs: Any, recompute: bool) -> Any:
    """Call ``block``. With ``recompute``, the backward pass rebuilds its activations."""
    if recompute and torch.is_grad_enabled():
        # The re-entrant kind loses the gradients of blocks whose inputs are frozen.
        return checkpoint(block, *inputs, use_reentrant=False)
    return block(*inputs)
