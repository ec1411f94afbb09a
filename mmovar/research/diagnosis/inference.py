"""Hold a GPU's answers on videos to the CPU's, with a small untrained SimVA.

Each check returns what it found, and whether that passes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, write_checkpoint
from mmovar.config.loading import load_config
from mmovar.encoding.streams import quietly, side_by_side
from mmovar.ops.backends import TOLERANCES
from mmovar.registry import MODELS
from mmovar.research.diagnosis.checks import SMALL_CLIP, verdict
from mmovar.tasks.predictor import Predictor
from mmovar.video import write_video

_LABELS, _VIDEOS, _SIDE = ('jump', 'run fast', 'wave a flag'), 3, 32
_TOLERANCE = TOLERANCES[torch.float16]


def clips(device: torch.device) -> tuple[str, bool]:
    def scores(model: Predictor, videos: list[Path]) -> list[list[float]]:
        found = model.predict_many(videos, _LABELS)
        return [[dict(each.ranking)[label] for label in _LABELS] for each in found]  # type: ignore[union-attr]

    with _on_both(device) as (models, videos):
        return _compared(*(scores(model, videos) for model in models))


def timelines(device: torch.device) -> tuple[str, bool]:
    def scores(model: Predictor, videos: list[Path]) -> list[list[np.ndarray]]:
        found = side_by_side(
            lambda it, _: model.timeline(it, _LABELS), videos, quietly, model.lanes
        )
        return [list(each.scores.values()) for each in found]

    with _on_both(device) as (models, videos):
        first = scores(models[0], videos)
        for video in videos:
            video.touch()  # Or the store would answer.
        return _compared(first, scores(models[1], videos))


def shared_store(device: torch.device) -> tuple[str, bool]:
    with _on_both(device) as (models, _):
        view = models[0].preprocessor
        first, second = (it.cache(view.transforms, view.clip_shape(), 'a check') for it in models)
    return f'the CPU finds {"the same" if first == second else "other"} features', first == second


def little_memory(device: torch.device) -> tuple[str, bool]:
    """Leave room for a few frames at a time."""
    pixels = [torch.randint(256, (1, 3, 256, _SIDE, _SIDE), dtype=torch.uint8)]
    with _on_both(device) as ((model, _), _):
        expected, most = model.encode(pixels).frames.cpu(), model.batcher.frames
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties(device).total_memory
        share = (torch.cuda.memory_reserved(device) + 2**25) / total
        torch.cuda.set_per_process_memory_fraction(share, device)
        try:
            found, passed = _compared(model.encode(pixels).frames.cpu(), expected)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0, device)
    if (fewer := model.batcher.frames) == most:
        return f'{found}, but memory never ran out, so halving is untested', passed
    return f'batches of {most} frames became {fewer}, {found}', passed


@contextmanager
def _on_both(device: torch.device) -> Iterator[tuple[list[Predictor], list[Path]]]:
    """Give the model on the device and on the CPU, and new videos."""
    vision = dict(SMALL_CLIP['vision_cfg'], width=256)  # type: ignore[call-overload]
    clip = dict(architecture=dict(SMALL_CLIP, vision_cfg=vision), weights='random')
    options = {f'model.clip.{key}': clip[key] for key in clip}
    config = load_config('simva/hmdb51_b2n', dict(options, num_frames=4, image_size=_SIDE))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        weights = MODELS.build(config.model).state_dict()
    blotches = np.random.default_rng(0).integers(256, size=(_VIDEOS, 20, 3, 4, 3), dtype=np.uint8)
    with TemporaryDirectory() as folder:
        write_checkpoint(
            Checkpoint(weights, ModelDescription.of(config)), path := Path(folder, 'simva.pth')
        )
        videos = [Path(folder, f'{number}.mp4') for number in range(_VIDEOS)]
        for video, frames in zip(videos, blotches, strict=True):
            write_video(video, frames.repeat(16, 1).repeat(16, 2), 10)
        yield [Predictor(path, device=str(each)) for each in (device, 'cpu')], videos


def _compared(actual: object, expected: object) -> tuple[str, bool]:
    ours, theirs = np.asarray(actual), np.asarray(expected)
    return verdict(float(np.abs(ours - theirs).max() / np.abs(theirs).max()), _TOLERANCE)
