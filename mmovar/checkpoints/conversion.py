"""Turn other projects' released checkpoints into mmovar's."""

import re
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from mmaction.registry import MODELS
from torch import Tensor

from mmovar.catalog import get_benchmark
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_safely
from mmovar.checkpoints.peers import CLASSIFIER, FRAME_POSITIONS, LAYOUTS, Layout, renamed
from mmovar.checkpoints.recipe import combined
from mmovar.config.loading import load_config
from mmovar.config.recognizers import with_training_classes
from mmovar.errors import WeightsError
from mmovar.models.state_dicts import TOKEN_TABLE, describe_mismatch

_WRAPPERS = re.compile(r'(_orig_mod\.|module\.)*')


def convert(path: str | Path, peer: str, options: Mapping[str, Any] | None = None) -> Checkpoint:
    """Return a peer's checkpoint in our format. Every weight must be accounted for.

    ``options`` change the peer's zero-shot config, which describes the model. Where that mixes
    the weights with CLIP's, as the peer does on loading them, they are mixed here.
    """
    layout, state = _read(path, peer)
    settings = dict(layout.options)
    if peer == 'x_clip' and FRAME_POSITIONS in state:
        settings['num_frames'] = state[FRAME_POSITIONS].shape[-2]
    config = load_config(f'{peer}/k400_zs', {**settings, **(options or {})})
    config.model = with_training_classes(config.model, lambda: get_benchmark('k400').classes)
    # Only a file that lacks the token table needs CLIP's own.
    clip = dict(config.model.clip, deferred=layout.has_tokens)
    expected = MODELS.build({**config.model, 'clip': clip}).state_dict()
    if not layout.has_tokens:
        state.setdefault(TOKEN_TABLE, expected[TOKEN_TABLE])
    state = _fitted(state, expected)
    if mismatch := describe_mismatch(expected, state):
        raise WeightsError(
            f"{path} doesn't fit {peer}'s model: {mismatch}. For another size of CLIP, pass "
            '--cfg-options model.clip.architecture=NAME.'
        )
    beta = config.get('test_weights', {}).get('beta')
    return combined([Checkpoint(state, ModelDescription.of(config))], beta)


def _read(path: str | Path, peer: str) -> tuple[Layout, dict[str, Tensor]]:
    # Peers pickle their config objects beside the weights.
    content = read_safely(path, lambda name: OrderedDict if name.endswith('CfgNode') else _Inert)
    for layout in LAYOUTS[peer]:
        if isinstance(content, dict) and content.keys() >= layout.entries.keys():
            theirs = {
                prefix + _WRAPPERS.sub('', name, count=1): weight
                for entry, prefix in layout.entries.items()
                for name, weight in content[entry].items()
            }
            return layout, renamed(theirs, layout.rules, path)
    entry = next(iter(LAYOUTS[peer][0].entries))
    raise WeightsError(f"{path} has no {entry!r}, so it isn't a checkpoint of {peer}.")


def _fitted(state: dict[str, Tensor], expected: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Bridge the differences of name and shape that change no result."""
    for name, wanted in expected.items():
        theirs = CLASSIFIER + name.rpartition('.')[2] if name.startswith(CLASSIFIER) else name
        if (weight := state.pop(theirs, None)) is None:
            continue
        if name == FRAME_POSITIONS and weight.ndim == 2:  # A port keeps only the rows that it used.
            weight = F.pad(weight, (0, 0, 0, max(len(wanted) - len(weight), 0)))
        fits = weight.squeeze().shape == wanted.squeeze().shape
        state[name] = weight.reshape(wanted.shape) if fits else weight
    return state


class _Inert:
    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass
