"""Turn other projects' released checkpoints into mmovar's."""

import math
import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from mmaction.registry import MODELS
from mmengine.config import Config
from torch import Tensor

from mmovar.catalog import get_benchmark
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_safely
from mmovar.checkpoints.peers import FRAME_POSITIONS, FRAME_TIMES, LAYOUTS, Layout, renamed
from mmovar.checkpoints.recipe import combined
from mmovar.config.loading import load_config
from mmovar.config.recognizers import with_training_classes
from mmovar.errors import InputError, WeightsError
from mmovar.models.own_classes import without_key
from mmovar.models.state_dicts import (
    IMAGE_TOWER,
    TOKEN_TABLE,
    describe_mismatch,
    is_pretrained,
    unwrapped_name,
)

_OPENAIS_VITS = {(768, 32, 224): 'B-32', (1024, 14, 224): 'L-14', (1024, 14, 336): 'L-14-336'}


def convert(
    path: str | Path, peer: str, options: Mapping[str, Any] | None = None, recipe: str | None = None
) -> Checkpoint:
    """Return a peer's checkpoint as the model that its own code makes of it.

    The config ``recipe``, by default the peer's zero-shot one, describes the model. What the file
    says of itself changes that, and ``options`` change both. Every weight must be accounted for.
    """
    options = options or {}
    layout, state, frames = _read(path, peer)
    settings = {**layout.options, **_size_of(state)}
    if layout.beta and not recipe:
        settings['test_weights.beta'] = layout.beta
    if frames := _frames(path, layout, state, options.get('num_frames'), frames):
        settings['num_frames'] = frames
    if any(key.startswith('model.clip.architecture') for key in options):
        settings.pop('model.clip.architecture', None)
    config = load_config(recipe or f'{peer}/k400_zs', {**settings, **options})
    config.model = with_training_classes(config.model, lambda: _classes(config))
    description = ModelDescription.of(config)
    # Only a file that lacks the token table needs CLIP's own.
    clip = dict(description.to_dict()['model']['clip'], deferred=layout.has_tokens)
    model = MODELS.build({**config.model, 'clip': clip})
    expected = model.state_dict()
    if not layout.has_tokens:
        state.setdefault(TOKEN_TABLE, expected[TOKEN_TABLE])
    state = _fitted(state, expected)
    if mismatch := describe_mismatch(expected, state):
        raise WeightsError(
            f"{path} doesn't fit {peer}'s model: {mismatch}. {_way_out(peer, expected, state)}"
        )
    beta = config.get('test_weights', {}).get('beta')
    return combined([Checkpoint(state, description)], beta)


def _read(path: str | Path, peer: str) -> tuple[Layout, dict[str, Tensor], int | None]:
    """Return a file's layout, its weights, and the frames in any config that it holds."""
    content = read_safely(path, _stand_in)
    for layout in LAYOUTS[peer]:
        if isinstance(content, dict) and content.keys() >= layout.entries.keys():
            theirs = {
                prefix + unwrapped_name(name): weight
                for entry, prefix in layout.entries.items()
                for name, weight in content[entry].items()
            }
            for sign, reason in layout.refusals.items():
                if name := next(filter(re.compile(sign).search, theirs), None):
                    raise WeightsError(f'{path} holds {name}, so {reason}.')
            frames: Any = content
            for key in ('config', 'DATA', 'NUM_FRAMES'):
                frames = frames.get(key) if isinstance(frames, dict) else None
            return layout, renamed(theirs, layout.rules, path), frames
    entry = next(iter(LAYOUTS[peer][0].entries))
    raise WeightsError(f"{path} has no {entry!r}, so it isn't a checkpoint of {peer}.")


def _size_of(state: Mapping[str, Tensor]) -> dict[str, str]:
    """Return the option for another of OpenAI's ViTs than the configs' B/16."""
    patches, places = (state.get(IMAGE_TOWER + n) for n in ('conv1.weight', 'positional_embedding'))
    if patches is None or places is None:
        return {}
    side = patches.shape[-1]
    name = _OPENAIS_VITS.get((len(patches), side, side * math.isqrt(len(places) - 1)))
    return {'model.clip.architecture': f'ViT-{name}-quickgelu'} if name else {}


def _frames(
    path: str | Path, layout: Layout, state: Mapping[str, Tensor], asked: Any, stated: int | None
) -> Any:
    """Return the frames that were asked for, or else those that the file was trained with."""
    if (table := state.get(FRAME_POSITIONS, state.get(FRAME_TIMES))) is None:
        return asked or stated
    rows = table.shape[-2]
    if layout.has_spare_positions and not asked:
        raise InputError(
            f"{path} doesn't say how many frames it was trained with, and any other number makes "
            'it another model. Give --frames N; its name may tell, as vit-b-16-8f.pt has 8.'
        )
    if isinstance(asked, int) and asked > rows:
        raise InputError(f'{path} has positions for {rows} frames, and not for {asked}.')
    return asked or rows


def _classes(config: Config) -> Sequence[str]:
    data = (config.get('train_dataloader') or {}).get('dataset', {})
    if 'benchmark' not in data:
        raise InputError('List the classes that it was trained on in training_classes.')
    facts = get_benchmark(data['benchmark'])
    return facts.vocabulary(facts.list_name(data['subset']), None, data.get('as_published')).names


def _fitted(state: dict[str, Tensor], expected: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Bridge the differences of name and shape that change no result."""
    for name, wanted in expected.items():
        if (weight := state.pop(without_key(name), None)) is None:
            continue
        if name == FRAME_POSITIONS and weight.ndim == 2:  # A port keeps only the rows that it used.
            weight = F.pad(weight, (0, 0, 0, max(len(wanted) - len(weight), 0)))
        fits = weight.squeeze().shape == wanted.squeeze().shape
        state[name] = weight.reshape(wanted.shape) if fits else weight
    return state


def _way_out(peer: str, expected: Mapping[str, Tensor], state: Mapping[str, Tensor]) -> str:
    others = [n for n, weight in expected.items() if state.get(n, weight).shape != weight.shape]
    if any(map(is_pretrained, others)):
        return 'For another size of CLIP, pass --cfg-options model.clip.architecture=NAME.'
    if others and all(without_key(name) != name for name in others):
        return (
            f'It has {len(state[others[0]])} classes. Name the recipe that it was '
            f'trained by, as in --config {peer}/hmdb51_fs or {peer}/ucf101_b2n.'
        )
    return "Check that it is this project's, and give --cfg-options for what its run set otherwise."


def _stand_in(name: str) -> type:
    """Peers pickle their config objects beside the weights."""
    return _InertDict if name.lower().endswith(('dict', 'cfgnode')) else _Inert


class _Inert:
    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


class _InertDict:
    """PyTorch's safe loader fills no subclass, so this makes one of the dicts that it knows."""

    def __new__(cls, *args: Any) -> Any:
        return OrderedDict()
