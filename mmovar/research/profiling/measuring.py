"""Run real training and test steps, and take each part's time and memory."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import torch
from mmengine.optim import build_optim_wrapper

from mmovar.research.profiling.gauges import peak_memory, stopwatch
from mmovar.research.profiling.parts import Gauge, PartTracker
from mmovar.research.profiling.workloads import Workload


@dataclass(frozen=True)
class Measurement:
    """What a batch took.

    Attributes:
        clips_per_second: Without decoding, which a loader's workers do meanwhile, and in
            inference without the text encoder, which runs once for a vocabulary.
        decoding_seconds: For one clip, in one worker.
        seconds: By part, for the batch.
        peak_bytes: By part, the most that all tensors held while it ran, weights included.
        bytes_per_clip: By part, what one more clip adds to that peak.
    """

    batch_size: int
    precision: str
    clips_per_second: float
    decoding_seconds: float
    seconds: dict[str, float]
    peak_bytes: dict[str, int]
    bytes_per_clip: dict[str, int]


class _Stepper:
    """A model on its device, ready to take steps."""

    def __init__(self, workload: Workload, device: torch.device) -> None:
        self.workload = workload
        self.model = workload.build_model().to(device)
        self.views = workload.decode()
        self.tracker = PartTracker(self.model)
        self.wrapper: Any = None
        if workload.training:
            self.wrapper = build_optim_wrapper(self.model, workload.config.optim_wrapper)
            self.tracker.follow('optimizer', self.wrapper, 'step')
            # From a run's second batch on, gradients and the optimizer's state are in memory.
            for weight in self.model.parameters():
                weight.grad = torch.zeros_like(weight) if weight.requires_grad else None
            self.wrapper.optimizer.step()
        else:
            self.model.distiller = None

    @property
    def precision(self) -> str:
        mixed = getattr(self.wrapper, 'enabled', False)
        return str(self.wrapper.dtype if mixed else torch.float32).removeprefix('torch.')

    def read(self, gauge: Gauge, clips: int, combine: Callable[..., Any]) -> dict[str, Any]:
        """Take a step, and combine each part's readings."""
        batch = self.workload.batch(self.views, clips)
        with self.tracker.reading(gauge) as readings:
            (self._train if self.workload.training else self._test)(batch)
        return {part: combine(values) for part, values in readings.items()}

    def _train(self, batch: dict[str, Any]) -> None:
        with self.wrapper.optim_context(self.model):
            losses = self.model(**self.model.data_preprocessor(batch, training=True), mode='loss')
        loss, _ = self.model.parse_losses(losses)
        self.wrapper.update_params(loss, zero_kwargs=dict(set_to_none=False))

    @torch.no_grad()
    def _test(self, batch: dict[str, Any]) -> None:
        # Setting the mode empties the text encoder's cache, so that its cost shows.
        self.model.eval().test_step(batch)


def measure(workload: Workload, device: torch.device, batch_size: int, repeats: int) -> Measurement:
    """Take two steps for memory, which also warm up, and then the median time of ``repeats``."""
    with peak_memory(device) as gauge:
        stepper = _Stepper(workload, device)
        peaks, larger = (stepper.read(gauge, batch_size + more, max) for more in (0, 1))
    clock = stopwatch(device)
    steps, decoding = [], []
    for _ in range(repeats):
        steps.append(stepper.read(clock, batch_size, sum))
        views = len(workload.decode())
        decoding.append(clock() / views)
    seconds = {part: median(step[part] for step in steps) for part in steps[0]}
    once = 0 if workload.training else seconds['text_encoder']
    return Measurement(
        batch_size=batch_size,
        precision=stepper.precision,
        clips_per_second=batch_size / (sum(seconds.values()) - once),
        decoding_seconds=median(decoding),
        seconds=seconds,
        peak_bytes=peaks,
        bytes_per_clip={part: max(larger[part] - peaks[part], 0) for part in peaks},
    )
