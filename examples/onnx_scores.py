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


def run(pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
    return session.run(None, dict(frames=np.stack(pictures)))


def named(values: np.ndarray) -> dict[str, float]:
    return dict(zip(labels, values.tolist(), strict=True))


def classify(frames: list[av.VideoFrame], rate: float) -> None:
    chosen = spread(len(frames))
    if seconds := settings['clip_seconds']:
        steps = [int(n * seconds * rate / length + 0.5) for n in range(length)]
        first = max(len(frames) - 1 - steps[-1], 0) // 2
        chosen = [min(first + step, len(frames) - 1) for step in steps]
    scores, probabilities = run([picture(frames[number]) for number in chosen])
    print(json.dumps(dict(scores=named(scores), probabilities=named(probabilities))))


def moments(frames: Iterator[av.VideoFrame], rate: float) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the frame that is on the screen at each of mmovar's moments."""
    period, done = settings['window'] / length, 0
    for number, frame in enumerate(frames, start=1):
        while done * period + 0.5 % period < number / rate - 1e-9:
            yield done * period, picture(frame)
            done += 1


def moved(scores: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    return scores / (scores + (1 - scores) * np.exp(-log_odds))


def detect(frames: Iterator[av.VideoFrame], rate: float) -> None:
    recent: deque[np.ndarray] = deque(maxlen=length)
    bars, lift = np.array(settings['thresholds']), settings['lift']
    past, running = None, np.zeros(len(labels), bool)
    for time, latest in moments(frames, rate):
        recent.append(latest)
        scores, _, words, is_fitted = run([recent[number] for number in spread(len(recent))])
        # Where words judge a label, it gains by rising above its own past.
        rise = words - (words if past is None else past)
        past = words - rise * math.exp(-2 / length)
        gain = np.clip(lift['gain'] * (rise - lift['ordinary_rise']), 0, lift['most'])
        scores = moved(scores, gain * ~is_fitted)
        running = scores > moved(bars, -settings['hysteresis'] * running)
        events = np.compress(running, labels).tolist()
        print(json.dumps(dict(time=time, scores=named(scores), events=events)))


with av.open(sys.argv[2]) as container:
    decoded, fps = container.decode(video=0), float(container.streams.video[0].guessed_rate or 25)
    detect(decoded, fps) if settings['window'] else classify(list(decoded), fps)
