"""Score a video with a standalone export. It needs ONNX Runtime and PyAV, which bring NumPy.

    python onnx_scores.py MODEL.onnx VIDEO

A classifier gives a line for a short clip, and a detector one for each moment. The video is taken
to be upright, in square pixels, and of one shot.
"""

import json
import math
import sys
from collections import deque
from collections.abc import Iterator, Sequence

import av
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
settings = json.loads(session.get_modelmeta().custom_metadata_map['mmovar'])
labels, length = settings['labels'], settings['num_frames']


def picture(frame: av.VideoFrame) -> np.ndarray:
    """The graph takes any size. Scaling a large frame here is quicker, and what mmovar does."""
    scale = (settings['short_side'] or math.inf) / min(frame.width, frame.height)
    width, height = (int(side * min(scale, 1) + 0.5) for side in (frame.width, frame.height))
    if max(frame.width / width, frame.height / height) > settings['mild_reduction']:
        return frame.to_ndarray(format='rgb24', width=width, height=height)
    return frame.to_ndarray(format='rgb24')


def spread(count: int) -> list[int]:
    return [(2 * part + 1) * count // (2 * length) for part in range(length)]


def score(pictures: Sequence[np.ndarray]) -> dict[str, dict[str, float]]:
    outputs = session.run(None, dict(frames=np.stack(pictures)))
    names = (output.name for output in session.get_outputs())
    return {
        name: dict(zip(labels, it.tolist(), strict=True))
        for name, it in zip(names, outputs, strict=True)
    }


def classify(frames: list[av.VideoFrame], rate: float) -> None:
    chosen = spread(len(frames))
    if seconds := settings['clip_seconds']:
        steps = [int(n * seconds * rate / length + 0.5) for n in range(length)]
        first = max(len(frames) - 1 - steps[-1], 0) // 2
        chosen = [min(first + step, len(frames) - 1) for step in steps]
    print(json.dumps(score([picture(frames[number]) for number in chosen])))


def moments(frames: Iterator[av.VideoFrame], rate: float) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the frame that is on the screen at each of mmovar's moments."""
    period, done = settings['window'] / length, 0
    for number, frame in enumerate(frames, start=1):
        while done * period + 0.5 % period < number / rate - 1e-9:
            yield done * period, picture(frame)
            done += 1


def detect(frames: Iterator[av.VideoFrame], rate: float) -> None:
    recent: deque[np.ndarray] = deque(maxlen=length)
    bars, running = dict(zip(labels, settings['thresholds'], strict=True)), set()
    for time, latest in moments(frames, rate):
        recent.append(latest)
        scores = score([recent[number] for number in spread(len(recent))])['scores']
        for label, bar in bars.items():
            floor = bar / (bar + (1 - bar) * math.exp(settings['hysteresis']))
            is_on = scores[label] > (floor if label in running else bar)
            running = running | {label} if is_on else running - {label}
        print(json.dumps(dict(time=time, scores=scores, events=sorted(running))))


with av.open(sys.argv[2]) as container:
    decoded, fps = container.decode(video=0), float(container.streams.video[0].guessed_rate or 25)
    detect(decoded, fps) if settings['window'] else classify(list(decoded), fps)
