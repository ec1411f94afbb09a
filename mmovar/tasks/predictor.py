"""Any video against any labels."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mmovar.catalog.lists.classes import ClassSource
from mmovar.encoding.labels import Descriptions
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, quietly
from mmovar.errors import InputError
from mmovar.tasks.classify import score_all
from mmovar.tasks.explain.maps import Explanation, explain
from mmovar.tasks.prediction import Prediction
from mmovar.tasks.timeline import finding
from mmovar.tasks.timeline.false_alarms import AN_HOUR
from mmovar.tasks.timeline.finding import Timeline
from mmovar.tasks.timeline.judge import Judge
from mmovar.tasks.watch.watching import BEFORE, Alert, watch
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.live import cameras_of
from mmovar.video.source import Source, Video


class Predictor(Model):
    """Score videos against labels that may change from call to call.

    A video is a path, or uint8 RGB frames ``[N, H, W, 3]``. Labels are a list of names, a label
    file, a folder of class folders or a benchmark's name, and by default the model's own classes.
    ``descriptions`` are a dict from each label to a sentence or several, or its JSON file. ``fps``
    is the rate of frames, if not 30, or of a folder of them. The arguments are
    :class:`mmovar.encoding.model.Model`'s.
    """

    def predict(
        self,
        video: Video,
        labels: ClassSource | None = None,
        *,
        descriptions: Descriptions = None,
        top_k: int | None = None,
        fps: float | None = None,
    ) -> Prediction:
        """Rank the labels, or the best ``top_k``, or raise ``VideoError``."""
        (result,) = self.predict_many(
            [video], labels, descriptions=descriptions, top_k=top_k, fps=fps
        )
        if isinstance(result, VideoError):
            raise result
        return result

    def predict_many(
        self,
        videos: Iterable[Video],
        labels: ClassSource | None = None,
        *,
        descriptions: Descriptions = None,
        top_k: int | None = None,
        fps: float | None = None,
        batch_size: int = 4,
    ) -> Iterator[Prediction | VideoError]:
        """Yield a result for each video in order, decoding ahead. A bad file yields its error."""
        if isinstance(videos, str | os.PathLike):
            raise InputError(f'predict_many takes a list of videos. For {videos}, use predict.')
        _check_counts(top_k=top_k, batch_size=batch_size)
        text, sources = self.embed(labels, descriptions), (Source.of(each, fps) for each in videos)
        return (
            found
            if isinstance(found, VideoError)
            else Prediction.of(source.name or None, text.names, found[0], top_k)
            for source, found in score_all(self, sources, [text], batch_size=batch_size)
        )

    def timeline(
        self,
        video: Video,
        labels: ClassSource | None = None,
        *,
        fps: float | None = None,
        calibrate: Video | None = None,
        false_alarms: float = AN_HOUR,
        all_scores: bool = True,
        progress: Progress = quietly,
        **settings: Any,
    ) -> Timeline:
        """Find when each label happens. See :class:`mmovar.tasks.timeline.judge.Judge`."""
        judge = Judge(self, labels, **settings)
        if calibrate is not None:
            finding.calibrate(judge, [Source.of(calibrate, fps)], false_alarms)
        return finding.find_timeline(judge, Source.of(video, fps), all_scores, progress)

    def watch(
        self,
        sources: StrPath | Sequence[StrPath],
        labels: ClassSource | None = None,
        *,
        cut: StrPath | None = None,
        before: float = BEFORE,
        stop: threading.Event | None = None,
        **settings: Any,
    ) -> Iterator[Alert]:
        """Yield what cameras show, until their streams end, ``stop`` is set, or this is closed."""
        given = [sources] if isinstance(sources, str | os.PathLike) else sources
        return watch(Judge(self, labels, **settings), cameras_of(given), cut, before, stop)

    def explain(
        self,
        video: Video,
        labels: ClassSource | None = None,
        *,
        descriptions: Descriptions = None,
        top_k: int = 1,
        fps: float | None = None,
    ) -> Explanation:
        """Show where and when the best ``top_k`` labels match."""
        _check_counts(top_k=top_k)
        return explain(self, Source.of(video, fps), self.embed(labels, descriptions), top_k)

    def embed_labels(
        self, labels: ClassSource | None = None, *, descriptions: Descriptions = None
    ) -> np.ndarray:
        """Return the labels' embeddings ``[K, D]``, which an exported ONNX model takes."""
        return self.embed(labels, descriptions).embeddings.cpu().numpy().copy()


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f'{name} is {count}. Give a whole number of at least 1.')
