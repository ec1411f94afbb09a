"""Build a recognizer from a checkpoint's own description, or from a pre-trained model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmaction.registry import MODELS
from mmengine.registry import DefaultScope

from mmovar.catalog.prompts.templates import spell_out
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.vetting import vet
from mmovar.checkpoints.xclip import open_checkpoint, xclip_place
from mmovar.config.loading import read_config
from mmovar.config_files import config_path
from mmovar.errors import InputError, MmovarError, WeightsError
from mmovar.inference.clips import ClipReader, with_frames
from mmovar.inference.labels import settings_of
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.architecture import is_classic
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.stored import leaves
from mmovar.video.files import StrPath

MAX_FRAMES = 1024
_CHECKPOINT_SUFFIXES = ('.pth', '.pt', '.safetensors')


@dataclass(frozen=True)
class LoadedModel:
    """A recognizer in evaluation mode, and how it expects videos and labels.

    Attributes:
        description: What a checkpoint of it stores.
    """

    recognizer: OpenVocabRecognizer
    clips: ClipReader
    prompts: dict[str, Any]
    description: ModelDescription


def load_model(
    model: StrPath | None = None,
    clip: StrPath | None = None,
    clip_architecture: str | None = None,
    *,
    frames: int | None = None,
    prompt: str | None = None,
) -> LoadedModel:
    """Load a checkpoint or a pre-trained model. The arguments are ``Predictor``'s."""
    if model is not None and (clip is not None or clip_architecture is not None):
        raise InputError(
            'A model or checkpoint brings its own CLIP. Leave out --clip and --clip-architecture.'
        )
    if frames is not None and not (isinstance(frames, int) and 1 <= frames <= MAX_FRAMES):
        raise InputError(f'frames is {frames!r}. Give a whole number from 1 to {MAX_FRAMES:,}.')
    chosen = None if prompt is None else spell_out(settings_of(prompt))
    with DefaultScope.overwrite_default_scope('mmaction'):
        if model is not None and (_is_checkpoint(Path(model)) or xclip_place(model)):
            loaded = _from_checkpoint(str(model), frames)
        else:
            loaded = _pretrained(clip if model is None else model, clip_architecture, frames)
    loaded.recognizer.title = Path(model or clip or 'clip').name
    return replace(loaded, prompts=chosen or loaded.prompts)


def _is_checkpoint(path: Path) -> bool:
    return path.is_file() or (path.suffix.lower() in _CHECKPOINT_SUFFIXES and not path.is_dir())


def _from_checkpoint(path: str, frames: int | None) -> LoadedModel:
    checkpoint = open_checkpoint(path)
    description = checkpoint.description
    try:
        if frames is not None:
            description = _with_frames(description, frames)
        model, pipeline = vet(description)
        clips, prompts = ClipReader(pipeline), spell_out(description.prompts)
        recognizer = MODELS.build(model)
        recognizer.load_state_dict(checkpoint.weights)
    except MmovarError as error:
        raise WeightsError(f"{path} can't be used: {error}") from error
    except Exception as error:  # Any constructor may be handed anything.
        raise WeightsError(
            f"{path} can't be used: it describes no model that this release can build "
            f'({error!r}). Upgrade mmovar, or copy the file again.'
        ) from error
    return LoadedModel(recognizer.eval(), clips, prompts, description)


def _with_frames(description: ModelDescription, frames: int) -> ModelDescription:
    for key, fixed in leaves(description.with_parts(distiller=None).parts):
        if key.endswith('.num_frames') and fixed != frames:
            raise InputError(
                f'its {key.partition(".")[0]} is built for {fixed} frames, and not for {frames}. '
                'Leave out --frames.'
            )
    return replace(description, test_pipeline=with_frames(description.test_pipeline, frames))


def _pretrained(
    weights: StrPath | None, architecture: str | None, frames: int | None
) -> LoadedModel:
    given = dict(weights=weights, architecture=architecture)
    settings: dict[str, Any] = {key: str(name) for key, name in given.items() if name is not None}
    source = CLIPSource(**settings)
    options = {
        'model.clip': settings,
        'image_size': source.image_size,
        'num_frames': frames or source.num_frames,
        'prompts': source.prompts,
    }
    config = read_config(config_path('clip/zs.py'), options, check=False)
    description = ModelDescription.of(config)
    # Classic CLIP's published figures are for a crop that leaves a margin all round.
    if not is_classic(source.architecture):
        description = replace(description, test_pipeline=_own_view(description, source))
    clips, prompts = ClipReader(vet(description)[1]), spell_out(description.prompts)
    return LoadedModel(MODELS.build(config.model).eval(), clips, prompts, description)


def _own_view(description: ModelDescription, source: CLIPSource) -> list[dict[str, Any]]:
    """Scale the short side to the model's size, and then crop or squash the long one."""
    load, crop, *rest = description.test_pipeline
    size = source.image_size
    squash = dict(type='Resize', scale=[size, size], keep_ratio=False)
    return [load | dict(short_side=size), squash if source.squash else crop, *rest]
