"""Build a recognizer from a checkpoint's own description, or from pre-trained CLIP."""

from dataclasses import dataclass
from typing import Any

from mmaction.registry import MODELS
from mmengine.registry import DefaultScope

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import read_checkpoint
from mmovar.checkpoints.vetting import vet
from mmovar.config.loading import load_config
from mmovar.config_files import config_path
from mmovar.errors import InputError, MmovarError, WeightsError
from mmovar.inference.clips import ClipReader
from mmovar.inference.labels import vet_prompts
from mmovar.models.clip_source import CLIPSource
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.video.files import StrPath

_FLAGS = {'model.clip.weights': '--clip', 'model.clip.architecture': '--clip-architecture'}


@dataclass(frozen=True)
class LoadedModel:
    """A recognizer in evaluation mode, and how it expects videos and labels.

    Attributes:
        description: The ``mmovar`` entry of its checkpoint.
    """

    recognizer: OpenVocabRecognizer
    clips: ClipReader
    prompts: dict[str, Any]
    description: ModelDescription


def load_model(
    checkpoint: StrPath | None, clip: StrPath | None, clip_architecture: str | None
) -> LoadedModel:
    """Load a checkpoint or, without one, CLIP with these weights and this architecture."""
    if checkpoint is not None and (clip is not None or clip_architecture is not None):
        raise InputError(
            'A checkpoint brings its own CLIP. Leave out --clip and --clip-architecture.'
        )
    try:
        with DefaultScope.overwrite_default_scope('mmaction'):
            if checkpoint is None:
                return _from_clip(clip, clip_architecture)
            return _from_checkpoint(str(checkpoint))
    except MmovarError as error:
        # There is no config here for the advice to point to.
        message = str(error)
        for key, flag in _FLAGS.items():
            message = message.replace(key, flag)
        error.args = (message,)
        raise


def _from_checkpoint(path: str) -> LoadedModel:
    checkpoint = read_checkpoint(path)
    description = checkpoint.description
    try:
        model, pipeline = vet(description)
        clips, prompts = ClipReader(pipeline), vet_prompts(description.prompts)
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


def _from_clip(weights: StrPath | None, architecture: str | None) -> LoadedModel:
    given = dict(weights=weights, architecture=architecture)
    settings: dict[str, Any] = {key: str(name) for key, name in given.items() if name is not None}
    size = CLIPSource(**settings).architecture['vision_cfg'].get('image_size', 224)
    config = load_config(config_path('clip/zs.py'), {'model.clip': settings, 'image_size': size})
    recognizer = MODELS.build(config.model)
    description = ModelDescription.of(config)
    clips, prompts = ClipReader(description.test_pipeline), vet_prompts(description.prompts)
    return LoadedModel(recognizer.eval(), clips, prompts, description)
