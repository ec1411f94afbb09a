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
PINNED_COMMITS = {
    'timm/vit_base_patch16_clip_224.openai': '977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d',
    'timm/vit_base_patch32_clip_224.openai': 'a6f597a30f7b82c51704746581f9a4e41421e878',
    SIGLIP: '7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed',
    'timm/ViT-B-16-SigLIP2': 'eee10eff6dd8cabae2d7f379d4e8cfcd352030aa',
    'timm/PE-Core-B-16': '0038414f37721c5eafc1a5e0da802d291c909de3',
    XCLIP: 'a2e27a78a2b5d802e894b8a1ef14f3a8ce490963',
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
_AT_REVISION = re.compile(r'((?:hf-hub:|https://)?\w[\w./-]*)@(\w[\w.-]*)', re.ASCII)
_FILE_SUFFIXES = ('.bin', '.ckpt', '.npz', '.pt', '.pth', '.safetensors')


def split_revision(weights: str) -> tuple[str, str | None]:
    """Take ``NAME@REVISION`` apart, unless it is a path."""
    found, path = _AT_REVISION.fullmatch(weights), Path(weights)
    if not found or path.exists() or path.suffix.lower() in _FILE_SUFFIXES:
        return weights, None
    return (weights, None) if Path(found[1]).is_file() else (found[1], found[2])


def at_revision(weights: str, revision: str | None) -> str:
    return f'{split_revision(weights)[0]}@{revision}' if weights and revision else weights


def is_short_name(weights: str) -> bool:
    """A file or a model's folder of the same name comes first, and any other folder doesn't."""
    weights = split_revision(weights)[0]
    files = (Path(weights, name) for name in ('', OPEN_CLIP_CONFIG, TRANSFORMERS_CONFIG))
    return weights.lower() in SHORT_NAMES and not any(file.is_file() for file in files)


def full_name(weights: str) -> str:
    """Return the one spelling of a name, in which a repository starts with ``hf-hub:``.

    Any revision is left out.
    """
    weights = split_revision(weights)[0]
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
