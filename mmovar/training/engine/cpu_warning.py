"""Say so when a full-size model is about to run on CPUs, with the cause and the time."""

import time
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor, nn

from mmovar.ops.gpu.availability import why_on_cpu
from mmovar.training.engine.data_parallel import unwrapped
from mmovar.video.durations import spell_duration

# Multiply-adds for a video. A ViT-B/32 takes 33 G for eight frames, and the demo's CLIP 0.004 G.
FULL_SIZE = 1e10


class CpuWarningHook(Hook):
    """Warn before the first batch with a lower bound, and after it with the measured pace.

    A full-size batch can take minutes on a CPU, which is too long to keep a user waiting.
    """

    def __init__(self) -> None:
        self._checked = False
        self._batches = 0
        self._started: float | None = None

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self._warn(runner, data_batch, runner.max_iters - runner.iter, training=True)

    def before_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self._warn(runner, data_batch, len(runner.test_dataloader), training=False)

    def after_train_iter(self, runner: Runner, batch_idx: int, **batch: Any) -> None:
        if self._started is not None:
            seconds, self._started = time.monotonic() - self._started, None
            runner.logger.warning(
                f'The first batch took {spell_duration(seconds)} on the CPU. At that pace, all '
                f'{self._batches:,} take {spell_duration(seconds * self._batches)}.'
            )

    after_test_iter = after_train_iter

    def _warn(self, runner: Runner, batch: Any, batches: int, training: bool) -> None:
        if self._checked:
            return
        self._checked = True
        model = unwrapped(runner.model)
        if runner.rank or not all(weight.is_cpu for weight in model.parameters()):
            return
        videos = batch['inputs']
        per_video = encoder_multiply_adds(model.backbone, videos[0], training)
        if per_video < FULL_SIZE:
            return
        seconds = batches * len(videos) * per_video / _multiply_adds_a_second()
        where = f'{runner.world_size} CPU ranks' if runner.world_size > 1 else 'the CPU'
        runner.logger.warning(
            f'This full-size model is about to run on {where}, which will take at least '
            f'{spell_duration(seconds)}. {why_on_cpu()}'
        )
        self._batches, self._started = batches, time.monotonic()


def encoder_multiply_adds(encoder: nn.Module, views: Any, training: bool) -> float:
    """Reckon a ViT's products on ``[views, 3, T, H, W]``: each patch meets each matrix once.

    Anything else, such as stored features, counts as nothing.
    """
    stem = next((part for part in encoder.modules() if isinstance(part, nn.Conv2d)), None)
    if stem is None or not isinstance(views, Tensor) or views.ndim != 5:
        return 0
    patches = views.numel() / (stem.in_channels * stem.stride[0] * stem.stride[1])
    # The gradients of a trained matrix and of its input each cost as much again.
    return patches * sum(
        weight.numel() * (3 if training and weight.requires_grad else 1)
        for weight in encoder.parameters()
        if weight.ndim == 2
    )


def _multiply_adds_a_second() -> float:
    """Time a product of the shape that a ViT-B has most of."""
    tokens, matrix = torch.ones(1568, 768), torch.ones(768, 3072)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        torch.mm(tokens, matrix)
        times.append(time.perf_counter() - start)
    return len(tokens) * matrix.numel() / min(times)
