"""The names by which a model's weights can be asked for."""

import os
import re
from pathlib import Path

RANDOM = 'random'
HUB = 'hf-hub:'
CLIP_ARCHITECTURE = 'ViT-B-16-quickgelu'
XCLIP_TOWERS = 'xclip-towers'
XCLIP = 'microsoft/xclip-base-patch32'
SIGLIP = 'google/siglip-base-patch16-224'
SHORT_NAMES = {
    'clip': 'openai',
    'siglip': HUB + SIGLIP,
    'siglip2': f'{HUB}timm/ViT-B-16-SigLIP2',
    'pe-core': f'{HUB}timm/PE-Core-B-16',
    'xclip': HUB + XCLIP,
    XCLIP_TOWERS: XCLIP_TOWERS,
}
OPEN_CLIP_CONFIG = 'open_clip_config.json'
TRANSFORMERS_CONFIG = 'config.json'
WAY_OUT = (
    f'Set --model, or model.clip.weights in a config, to one of {", ".join(SHORT_NAMES)}, to a hub '
    "name such as google/siglip-base-patch16-224, to a model's folder or file, to an open_clip "
    "tag, or to 'random' for an untrained model."
)
_HUB_ADDRESS = 'https://huggingface.co/'
_HUB_NAME = re.compile(r'\w[\w.-]*/\w[\w.-]*', re.ASCII)
_FILE_SUFFIXES = ('.bin', '.ckpt', '.npz', '.pt', '.pth', '.safetensors')


def is_short_name(weights: str) -> bool:
    """A file or a model's folder of the same name comes first, and any other folder doesn't."""
    files = (Path(weights, name) for name in ('', OPEN_CLIP_CONFIG, TRANSFORMERS_CONFIG))
    return weights.lower() in SHORT_NAMES and not any(file.is_file() for file in files)


def full_name(weights: str) -> str:
    """Return the one spelling of a name, in which a repository starts with ``hf-hub:``."""
    if is_short_name(weights):
        return SHORT_NAMES[weights.lower()]
    name = os.path.expanduser(weights.removeprefix('local-dir:'))  # noqa: PTH111
    if name.startswith(_HUB_ADDRESS):
        return HUB + name.removeprefix(_HUB_ADDRESS).rstrip('/')
    path = Path(name)
    looks_like_hub_name = _HUB_NAME.fullmatch(name) and path.suffix.lower() not in _FILE_SUFFIXES
    if looks_like_hub_name and not path.parent.is_dir():
        return HUB + name
    # From another working directory, this path must not be taken for a published model.
    return f'./{name}' if looks_like_hub_name or name.lower() in SHORT_NAMES else name
