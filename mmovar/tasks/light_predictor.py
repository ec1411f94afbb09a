"""`predict --fast` without PyTorch, from the second time that a model is used so."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from mmovar.catalog.lists.classes import ClassSource
from mmovar.encoding.labels import NEUTRAL_LABELS, Descriptions, vocabulary_for
from mmovar.encoding.lengths import is_long
from mmovar.encoding.light.model import LightModel, Unfit, key_of
from mmovar.encoding.streams import map_ahead
from mmovar.tasks.prediction import Prediction
from mmovar.video import VideoError
from mmovar.video.source import Source

if TYPE_CHECKING:
    from mmovar.tasks.predictor import Predictor


class LightPredictor:
    """Has :meth:`Predictor.predict_many`, and ``load``s the whole model only where it must.

    Args:
        settings: That model's arguments.
    """

    def __init__(self, load: Callable[[], 'Predictor'], **settings: Any) -> None:
        self._whole, self._settings = cache(load), settings

    def predict_many(
        self, videos: Sequence[str], labels: ClassSource | None, **options: Any
    ) -> Iterator[Prediction | VideoError]:
        try:
            if labels is not None and (light := LightModel.find(self._key())):
                return self._lightly(light, videos, labels, **options)
        except Unfit:
            pass
        results = self._whole().predict_many(videos, labels, **options)
        from mmovar.encoding.light.keeping import keep_light
        from mmovar.ops.gpu.availability import gpu_problem

        if self._settings['device'] or not gpu_problem():  # Or its warning would stop.
            keep_light(self._whole(), self._key(), with_pictures=True)
        return results

    def _lightly(
        self,
        light: LightModel,
        videos: Sequence[str],
        labels: ClassSource,
        descriptions: Descriptions,
        top_k: int,
        fps: float | None,
        batch_size: int,
    ) -> Iterator[Prediction | VideoError]:
        names = vocabulary_for(labels, light.prompts, descriptions).names
        words = light.directions(labels, None, descriptions, True), light.directions(NEUTRAL_LABELS)
        pictures, _ = light.pictures, light.session
        assert pictures

        def opened(source: Source) -> tuple[Source, np.ndarray | VideoError | None]:
            try:
                return source, None if is_long(source) else pictures.read(source)
            except VideoError as error:
                return source, VideoError(source, error.cause)

        def predicted(
            source: Source, frames: np.ndarray | VideoError | None
        ) -> Prediction | VideoError:
            if frames is None:
                options = dict(descriptions=descriptions, top_k=top_k)
                return next(self._whole().predict_many([source], labels, **options))  # type: ignore[arg-type]
            if isinstance(frames, VideoError):
                return frames
            return Prediction.of(source.name, names, light.scores(frames, *words), top_k)

        sources = (Source(video, fps) for video in videos)
        return (predicted(*each) for each in map_ahead(opened, sources, batch_size))

    def _key(self) -> str:
        name = self._settings['model'] or self._settings['clip'] or 'clip'
        return key_of(name, 'predict', sorted(self._settings.items()))
