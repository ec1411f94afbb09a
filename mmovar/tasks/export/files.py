"""Write a model for use elsewhere: as a slim checkpoint, or as ONNX."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from mmovar import __version__
from mmovar.checkpoints.files import Checkpoint, write_checkpoint
from mmovar.encoding.model import Model
from mmovar.encoding.runtimes.tracing import trace
from mmovar.errors import WeightsError, require
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.store.atomic import replacing, write_whole

SETTINGS_FORMAT = 1
_LARGEST_ONNX_FILE = 2**31


def write_slim(model: Model, path: Path) -> None:
    """Write what prediction needs: no optimizer's state, and no distiller."""
    description = model.description.with_parts(distiller=None)
    write_checkpoint(Checkpoint(model.recognizer.state_dict(), description), path)


def write_embeddings(embeddings: np.ndarray, path: Path) -> None:
    content = io.BytesIO()
    np.save(content, embeddings)
    write_whole(path, content.getvalue())


def settings_path(path: Path) -> Path:
    """Return where the settings of an ONNX file go."""
    return path.with_suffix('.json')


def check_exportable(model: Model) -> None:
    require('onnx', but='onnxruntime')
    recognizer = model.recognizer
    if recognizer.text_follows_video or recognizer.request.sentences:
        needs = (
            'rewrites its text for each clip'
            if recognizer.text_follows_video
            else "reads each of a label's prompts"
        )
        raise WeightsError(
            f'An ONNX file takes one fixed embedding for each label, and this model {needs}. '
            'Export .safetensors.'
        )
    if sum(weight.nbytes for weight in recognizer.backbone.parameters()) >= _LARGEST_ONNX_FILE:
        raise WeightsError("The backbone is past ONNX's 2 GB for one file. Export .safetensors.")
    if model.preprocessor.regions:
        regions = model.preprocessor.regions
        raise WeightsError(f"An ONNX file can't hold this model's {regions}. Export .safetensors.")


def write_onnx(model: Model, path: Path) -> None:
    """Write the video side of a model on the CPU, and its settings beside it."""
    check_exportable(model)
    recognizer, frames = model.recognizer, model.preprocessor.num_frames
    height, width = model.preprocessor.clip_shape()[-2:]
    embed_dim = recognizer.clip.embed_dim
    # Sizes of 1, or equal ones, would be taken for constants.
    example = torch.zeros(2, frames, height, width, 3).byte(), torch.zeros(3, embed_dim)
    program = _trace(_VideoSide(recognizer).eval(), example)
    settings = dict(
        format=SETTINGS_FORMAT,
        version=__version__,
        num_frames=frames,
        clip_seconds=model.preprocessor.seconds,
        short_side=model.preprocessor.short_side,
        height=height,
        width=width,
        embed_dim=embed_dim,
        mean=recognizer.preprocessing['mean'],
        std=recognizer.preprocessing['std'],
        test_pipeline=model.description.test_pipeline,
        prompts=model.prompts,
    )
    with replacing(path) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
        write_whole(settings_path(path), json.dumps(settings, indent=2) + '\n')


class _VideoSide(nn.Module):
    def __init__(self, recognizer: OpenVocabRecognizer) -> None:
        super().__init__()
        self.recognizer = recognizer

    def forward(self, clips: Tensor, label_embeddings: Tensor) -> Tensor:
        """Map uint8 RGB ``[B, T, height, width, 3]`` and ``[K, D]`` to logits ``[B, K]``."""
        scale = self.recognizer.text_encoder.tower.logit_scale.exp()
        video = features(self.recognizer, clips)
        return self.recognizer.score(video, TextFeatures(label_embeddings, scale))


def features(recognizer: OpenVocabRecognizer, clips: Tensor) -> VideoFeatures:
    """Encode uint8 RGB ``[B, T, height, width, 3]`` in a way that can be traced."""
    inputs, scaling = (
        rearrange(clips.float(), 'b t h w c -> b 1 c t h w'),
        recognizer.data_preprocessor,
    )
    if scaling.to_rgb:
        inputs = inputs.flip(2)
    return recognizer.extract_feat((inputs - scaling.mean) / scaling.std)


def traced(module: nn.Module, example: tuple[Tensor, ...], **how: Any) -> torch.onnx.ONNXProgram:
    try:
        return trace(module, example, **how)
    except WeightsError as error:
        raise WeightsError(f'{error} Export .safetensors.') from error


def _trace(module: nn.Module, example: tuple[Tensor, Tensor]) -> torch.onnx.ONNXProgram:
    sizes = {0: torch.export.Dim('batch')}, {0: torch.export.Dim('labels')}
    program = traced(module, example, dynamic_shapes=sizes, output_names=['logits'])
    # The exporter falls back on fixed sizes without a word.
    if any(value.shape and isinstance(value.shape[0], int) for value in program.model.graph.inputs):
        raise WeightsError(
            'A part of this model fixes the number of clips or labels when traced, as len(tensor) '
            'does. Use tensor.shape[0] there, or export .safetensors.'
        )
    return program
