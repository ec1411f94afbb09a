"""Build open_clip's model from an architecture."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import open_clip
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from mmovar.errors import InputError
from mmovar.models.encoders.architecture import network_of


def build_model(architecture: Mapping[str, Any], initialise: bool) -> nn.Module:
    """Build open_clip's model, with random weights or, much sooner, with zeros.

    The text tower's weights are at the top level in every family, as they are in CLIP.
    """
    settings = network_of(architecture)
    settings.pop('custom_text', None)
    # Dropping patches or paths is an economy of pre-training, and the first would break the grid.
    settings['vision_cfg'].update(patch_dropout=0, timm_drop_path=None, timm_model_pretrained=False)
    with torch.random.fork_rng(devices=[]):
        # A fixed seed makes 'random' one set of weights, which a teacher can rebuild.
        torch.default_generator.manual_seed(0)
        with nullcontext() if initialise else _WithoutInitialisation():
            try:
                model = open_clip.CLIP(**settings)
            except TypeError as error:
                raise InputError(
                    f"open_clip {open_clip.__version__} can't build this architecture ({error}). "
                    'Mend its settings, or upgrade open_clip_torch.'
                ) from error
    if not initialise:
        for weight in model.parameters():
            nn.init.zeros_(weight)
    return model


class _WithoutInitialisation(TorchFunctionMode):
    """Skip whatever fills a parameter in place. Buffers are computed as usual."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        target, name = args[0] if args else kwargs.get('tensor'), func.__name__
        if isinstance(target, nn.Parameter) and name.endswith('_') and not name.endswith('__'):
            return target
        return func(*args, **kwargs)
