"""X-CLIP as transformers saves it, which serves wherever a checkpoint does."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_checkpoint
from mmovar.checkpoints.peers import FRAME_POSITIONS, X_CLIP_DECODER, Rules, renamed
from mmovar.config.loading import load_config
from mmovar.models.encoders import names
from mmovar.models.encoders.formats.transformers_files import TransformersFolder
from mmovar.models.encoders.formats.transformers_names import ADDED_BY_XCLIP, xclip_tower_weights
from mmovar.models.encoders.places import Folder, Place, Repository
from mmovar.models.state_dicts import IMAGE_TOWER, TEXT_TOWER

_FUSION = r'mit.encoder.layers.(\d+).'
_ADDED: Rules = {
    r'vision_model.encoder.layers.(\d+).message_': r'backbone.messages.\1.',
    'prompts_visual_layernorm': 'backbone.patch_norm',
    'prompts_visual_projection': 'backbone.patch_projection',
    'mit.position_embedding': FRAME_POSITIONS,
    _FUSION + 'layer_norm': r'head.fusion.blocks.\1.ln_',
    _FUSION + 'self_attn': r'head.fusion.blocks.\1.attn',
    _FUSION + 'mlp.fc1': r'head.fusion.blocks.\1.mlp.c_fc',
    _FUSION + 'mlp.fc2': r'head.fusion.blocks.\1.mlp.c_proj',
    **X_CLIP_DECODER,
}
_TOWERS: Rules = {r'visual\.': IMAGE_TOWER, '': TEXT_TOWER}


def open_checkpoint(name: str | Path) -> Checkpoint:
    """Open one of our checkpoints, or an X-CLIP."""
    place = xclip_place(name)
    return _read(place, str(name)) if place else read_checkpoint(name)


def xclip_place(name: str | PathLike[str]) -> Place | None:
    """Return the folder or repository that a name stands for, if that holds an X-CLIP."""
    full = names.full_name(str(name))
    place: Place = Folder(Path(full))
    if full.startswith(names.HUB) and 'xclip' in full.lower():
        place = Repository(full.removeprefix(names.HUB), names.split_revision(str(name))[1])
    elif not Path(full, names.TRANSFORMERS_CONFIG).is_file():
        return None
    return place if place.settings(names.TRANSFORMERS_CONFIG).get('model_type') == 'xclip' else None


def _read(place: Place, name: str) -> Checkpoint:
    folder = TransformersFolder(place, towers_only=True)
    theirs, settings = folder.stored_weights(), place.settings(names.TRANSFORMERS_CONFIG)
    added = {key: theirs[key] for key in filter(ADDED_BY_XCLIP.search, theirs)}
    state = renamed(xclip_tower_weights(theirs), _TOWERS, place) | renamed(added, _ADDED, place)
    state[FRAME_POSITIONS] = state[FRAME_POSITIONS][0]

    architecture, vision = folder.describe().architecture, settings.get('vision_config', {})
    size = architecture['vision_cfg']['image_size']
    weights = names.XCLIP_TOWERS if place == Repository(names.XCLIP) else names.full_name(name)
    options = {
        'model.clip': dict(
            architecture=architecture,
            weights=weights,
            revision=place.revision,
            deferred=True,
            _delete_=True,
        ),
        'model.head.depth': vision.get('mit_num_hidden_layers', 1),
        'model.head.heads': vision.get('mit_num_attention_heads', 8),
        'model.text_encoder.depth': settings.get('prompt_layers', 2),
        'model.text_encoder.heads': settings.get('prompt_num_attention_heads', 8),
        'num_frames': len(state[FRAME_POSITIONS]),
        'image_size': size,
    }
    description = ModelDescription.of(load_config('x_clip/k400_zs', options))
    # Its own processor leaves no margin around the crop.
    load, *rest = description.test_pipeline
    return Checkpoint(
        state, replace(description, test_pipeline=[dict(load, short_side=size), *rest])
    )
