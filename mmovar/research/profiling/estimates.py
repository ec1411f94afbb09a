"""Extrapolate from one batch to a full device and a whole run."""

import math
from dataclasses import dataclass

from mmovar.research.profiling.measuring import Measurement
from mmovar.research.profiling.workloads import Workload

# The rest is left for the allocator's gaps, the libraries and the driver.
USABLE_SHARE = 0.8


@dataclass(frozen=True)
class Estimates:
    """What a measurement suggests for one device.

    Attributes:
        clips_that_fit: In a batch. None if a further clip added no memory.
        seconds_per_1000_videos: Decoding and all of a video's views included.
        training_videos: The size of the config's training set, if it is known.
        training_seconds: For all of the config's epochs, without validation.
    """

    clips_that_fit: int | None
    seconds_per_1000_videos: float
    training_videos: int | None
    training_seconds: float | None


def estimate(
    workload: Workload, measured: Measurement, views: int, memory: int, on_gpu: bool
) -> Estimates:
    schedule = workload.config.train_cfg if workload.training else {}
    total_batch = schedule.get('total_batch', measured.batch_size)
    # With accumulation, the optimizer runs once for the total batch.
    optimizer = measured.seconds.get('optimizer', 0) * (1 / total_batch - 1 / measured.batch_size)
    computing = 1 / measured.clips_per_second + optimizer
    workers = workload.loader.get('num_workers', 0)
    if on_gpu and workers:
        per_clip = max(computing, measured.decoding_seconds / workers)
    else:
        per_clip = computing + measured.decoding_seconds
    per_video, whole_run = views * per_clip, None
    if workload.videos and 'max_epochs' in schedule:
        steps = schedule['max_epochs'] * max(workload.videos // total_batch, 1)
        whole_run = steps * total_batch * per_video
    return Estimates(clips_that_fit(measured, memory), 1000 * per_video, workload.videos, whole_run)


def clips_that_fit(measured: Measurement, memory: int) -> int | None:
    """Extend each part's peak in a line, and stop at the first to fill the usable memory."""
    further = [
        math.floor((USABLE_SHARE * memory - measured.peak_bytes[part]) / size)
        for part, size in measured.bytes_per_clip.items()
        if size
    ]
    return max(measured.batch_size + min(further), 0) if further else None
