"""Which frames of a video make up a clip."""

import numpy as np

STRIDE_FPS = 30


def sample_indices(
    total_frames: int,
    num_frames: int,
    *,
    stride: float | None = None,
    fps: float = STRIDE_FPS,
    num_clips: int = 1,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """Choose frame numbers ``[num_clips, num_frames]``, never falling within a clip.

    Args:
        total_frames: The video's length.
        num_frames: A clip's length.
        stride: The step between frames at 30 frames a second. A window that outlasts the video
            repeats the last frame. None takes one frame from each of ``num_frames`` equal segments.
        fps: The video's rate, by which the stride scales.
        num_clips: How many clips to take.
        rng: Places the clips at random. None spreads them evenly, and centres a single one.
    """
    if stride is None:
        return _from_segments(total_frames, num_frames, num_clips, rng)
    return _from_windows(total_frames, num_frames, stride * fps / STRIDE_FPS, num_clips, rng)


def _from_segments(
    total_frames: int, num_frames: int, num_clips: int, rng: np.random.Generator | None
) -> np.ndarray:
    if rng is None:
        # The centres of num_frames × num_clips equal parts, dealt to the clips in turn.
        parts = num_frames * num_clips
        centres = (2 * np.arange(parts) + 1) * total_frames // (2 * parts)
        return centres.reshape(num_frames, num_clips).T
    bounds = np.arange(num_frames + 1) * total_frames // num_frames
    starts, ends = bounds[:-1], bounds[1:]
    return rng.integers(starts, np.maximum(ends, starts + 1), size=(num_clips, num_frames))


def _from_windows(
    total_frames: int, num_frames: int, step: float, num_clips: int, rng: np.random.Generator | None
) -> np.ndarray:
    offsets = (np.arange(num_frames) * step + 0.5).astype(np.int64)
    last_start = max(total_frames - 1 - offsets[-1], 0)
    if rng is not None:
        starts = rng.integers(last_start + 1, size=num_clips)
    elif num_clips == 1:
        starts = np.array([last_start // 2])
    else:
        starts = np.arange(num_clips) * last_start // (num_clips - 1)
    return np.minimum(starts[:, None] + offsets, total_frames - 1)
