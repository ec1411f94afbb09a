"""Turn the released checkpoints of ViFi-CLIP, FROSTER and Open-VCLIP into mmovar's."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmaction.registry import MODELS
from torch import Tensor

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_safely
from mmovar.config.loading import load_config
from mmovar.errors import WeightsError
from mmovar.models.state_dicts import IMAGE_TOWER, TEXT_TOWER, TOKEN_TABLE, describe_mismatch


@dataclass(frozen=True)
class _Layout:
    """Where a peer keeps its weights.

    Attributes:
        entry: The key of the weights in the file.
        prefixes: Each of its prefixes with ours, or None to ignore it. The first match counts.
        options: Settings in which its released models differ from our defaults.
    """

    entry: str
    prefixes: Mapping[str, str | None]
    options: Mapping[str, Any]


_SLOWFAST_LAYOUT = _Layout(
    'model_state',
    {
        'model.visual.': IMAGE_TOWER,
        'model.': TEXT_TOWER,
        **dict.fromkeys(['raw_model.', 'projector_v.', 'projector_t.']),
    },
    {'model.distiller': None},
)
_LAYOUTS = {
    'vifi_clip': _Layout(
        'model',
        {
            'image_encoder.': IMAGE_TOWER,
            'text_encoder.': TEXT_TOWER,
            'logit_scale': f'{TEXT_TOWER}logit_scale',
            'prompt_learner.': None,
        },
        {'as_published': 'vifi_clip'},
    ),
    'froster': _SLOWFAST_LAYOUT,
    'open_vclip': _SLOWFAST_LAYOUT,
}


def convert(path: str | Path, peer: str, options: Mapping[str, Any] | None = None) -> Checkpoint:
    """Return a peer's checkpoint in our format. Every weight must be accounted for.

    ``options`` change the peer's zero-shot config, which describes the model.
    """
    layout = _LAYOUTS[peer]
    state = _renamed(path, peer, layout)
    config = load_config(f'{peer}/k400_zs', {**layout.options, **(options or {})})
    # ViFi-CLIP doesn't store the token table, so only it needs CLIP's own file.
    from_clip = [TOKEN_TABLE] if peer == 'vifi_clip' else []
    model = MODELS.build({**config.model, 'clip': dict(config.model.clip, deferred=not from_clip)})
    expected = model.state_dict()
    state = {name: expected[name] for name in from_clip} | state
    if mismatch := describe_mismatch(expected, state):
        raise WeightsError(
            f"{path} doesn't fit {peer}'s model: {mismatch}. For another size of CLIP, pass "
            '--cfg-options model.clip.architecture=NAME.'
        )
    return Checkpoint(state, ModelDescription.of(config))


def _renamed(path: str | Path, peer: str, layout: _Layout) -> dict[str, Tensor]:
    # Peers pickle their config objects beside the weights.
    content = read_safely(path, lambda name: OrderedDict if name.endswith('CfgNode') else _Inert)
    if not isinstance(content, dict) or layout.entry not in content:
        raise WeightsError(f"{path} has no {layout.entry!r}, so it isn't a checkpoint of {peer}.")
    state = {}
    for name, weight in content[layout.entry].items():
        name = name.removeprefix('module.')
        theirs = next(filter(name.startswith, layout.prefixes), None)
        if theirs is None:
            raise WeightsError(f'{path} holds {name}, which a checkpoint of {peer} does not.')
        if (ours := layout.prefixes[theirs]) is not None:
            state[ours + name.removeprefix(theirs)] = weight.float()
    return state


class _Inert:
    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass
