"""Build a recognizer from a checkpoint's own description, or from a pre-trained model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mmaction.registry import MODELS

from mmovar.checkpoints.description import Encoder, ModelDescription
from mmovar.checkpoints.vetting import vet
from mmovar.checkpoints.xclip import open_checkpoint, xclip_place
from mmovar.config.entries import arguments_of
from mmovar.encoding.preprocessing import Preprocessor, with_frames
from mmovar.encoding.regions import Regions
from mmovar.errors import InputError, MmovarError, WeightsError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.architecture import is_classic
from mmovar.models.parts import preprocessing_for
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.store.records import leaves

Loaded = tuple[OpenVocabRecognizer, Preprocessor, ModelDescription]
# These were chosen on training clips. See docs/results.md.
FRAMES, PROMPTS = 4, 'photo_of'
_CHECKPOINT_SUFFIXES = ('.pth', '.pt', '.safetensors')
_FAST_SHORTLIST = dict(type='mmovar.AdaptiveShortlist', coverage=0.99, floor=32)


def is_checkpoint(name: str) -> bool:
    path = Path(name)
    is_file = path.is_file() or (path.suffix.lower() in _CHECKPOINT_SUFFIXES and not path.is_dir())
    return is_file or xclip_place(name) is not None


def from_checkpoint(
    path: str, frames: int | None, shortlist: float | None, fast: bool, crop: bool, regions: Regions
) -> Loaded:
    checkpoint = open_checkpoint(path)
    description = checkpoint.description
    if xclip_place(path) and not crop:  # It is a pre-trained model too.
        load, centre, *pack = description.test_pipeline
        steps = [load, dict(centre, type='mmovar.Letterbox'), *pack]
        description = replace(description, test_pipeline=steps)
    try:
        if frames is not None:
            description = _with_frames(description, frames)
        own = Regions.of(**description.regions or {})
        regions = Regions.of(regions.zones or own.zones, regions.zoom or own.zoom)
        description = replace(description, regions=regions.to_dict())
        parts, pipeline = vet(description)
        neck = parts.get('neck')
        if neck and 'shortlist' in arguments_of(MODELS.get(neck['type']))[0]:
            if shortlist is not None:
                neck['shortlist'] = dict(type='mmovar.AdaptiveShortlist', coverage=shortlist)
            elif fast:
                neck['shortlist'] = neck.get('shortlist') or _FAST_SHORTLIST
        preprocessor, recognizer = Preprocessor(pipeline, regions), MODELS.build(parts)
        recognizer.load_state_dict(checkpoint.weights)
    except MmovarError as error:
        raise WeightsError(f"{path} can't be used: {error}") from error
    except Exception as error:  # Any constructor may be handed anything.
        raise WeightsError(
            f"{path} can't be used: it describes no model that this release can build "
            f'({error!r}). Upgrade mmovar, or copy the file again.'
        ) from error
    return recognizer, preprocessor, description


def pretrained(
    clip: dict[str, Any], frames: int | None, fast: bool, crop: bool, regions: Regions
) -> Loaded:
    """Build a frozen model that sees the whole picture, or with ``crop`` what its training did."""
    source = CLIPSource(**clip)
    size = source.image_size
    load = dict(type='mmovar.LoadClip', num_frames=frames or FRAMES, short_side=size)
    view: list[dict[str, Any]] = [
        dict(type='CenterCrop' if crop else 'mmovar.Letterbox', crop_size=size)
    ]
    if crop and is_classic(source.architecture):  # Its published figures leave a margin.
        load['short_side'] = round(size * 256 / 224)
    elif crop or source.squash:
        own = dict(type='mmovar.Scale', size=size, interpolation=source.interpolation)
        view = [dict(own, keep_ratio=False)] if source.squash else [own, *view]
        # Only from full size are these its own pixels, but at 1080p that takes ten times as long.
        load['short_side'] = size if fast else None
    parts = dict(
        type='mmovar.OpenVocabRecognizer',
        backbone=dict(type='mmovar.CLIPBackbone', frozen=True),
        text_encoder=dict(type='mmovar.CLIPTextEncoder', frozen=True),
        head=dict(type='mmovar.CosineHead'),
        data_preprocessor=preprocessing_for(source, None),
    )
    pack = dict(type='FormatShape', input_format='NCTHW'), dict(type='PackActionInputs')
    steps: list[dict[str, Any]] = [dict(load, test_mode=True), *view, *pack]
    encoder = Encoder.of(source)
    description = ModelDescription(parts, encoder, steps, PROMPTS, regions=regions.to_dict())
    preprocessor = Preprocessor(vet(description)[1], regions)
    return MODELS.build(dict(parts, clip=clip)), preprocessor, description


def _with_frames(description: ModelDescription, frames: int) -> ModelDescription:
    for key, fixed in leaves(description.with_parts(distiller=None).parts):
        if key.endswith('.num_frames') and fixed != frames:
            raise InputError(
                f'its {key.partition(".")[0]} is built for {fixed} frames, and not for {frames}. '
                'Leave out --frames.'
            )
    return replace(description, test_pipeline=with_frames(description.test_pipeline, frames))
