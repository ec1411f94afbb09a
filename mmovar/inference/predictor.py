"""Any video against any labels."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource
from mmovar.errors import InputError
from mmovar.inference.clips import Video
from mmovar.inference.labels import Descriptions
from mmovar.inference.loading import load_model
from mmovar.inference.scorer import Scorer
from mmovar.inference.streams import batched, map_ahead
from mmovar.video import VideoError
from mmovar.video.files import StrPath


class LabelScore(NamedTuple):
    """A label as it was given, and its probability among all the labels."""

    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """What a video shows.

    Attributes:
        video: Its path, or None if it was given as frames.
        ranking: The labels, best first.
        independent: For each of those, a score from 0 to 1 that doesn't depend on the others.
    """

    video: str | None
    ranking: tuple[LabelScore, ...]
    independent: Mapping[str, float] = field(default_factory=dict, compare=False)

    @property
    def label(self) -> str:
        """The best label."""
        return self.ranking[0].label

    @property
    def score(self) -> float:
        """The best label's probability."""
        return self.ranking[0].score


class Predictor:
    """Score videos against labels that may change from call to call.

    Labels are a list of names, a label file, a folder of class folders, or a benchmark's name.

    Args:
        checkpoint: The same as ``model``.
        model: A short name such as ``'siglip'``, a hub's name, a model's folder, or an mmovar
            checkpoint, in which nothing is executed. By default, OpenAI's CLIP.
        frames: The frames in a clip, if not the model's own number.
        prompt: A template such as ``'a video of {name}.'``, or a preset, if not the model's own.
        clip: Without a model, CLIP's weights: a file, a folder, a tag or ``hf-hub:ORG/NAME``.
        clip_architecture: open_clip's name for the architecture of those weights.
        shortlist: For SimVA, score only the labels that cover this share of CLIP's probability.
        device: By default a GPU, if there is one.
        fast: Answer several times sooner, and now and then differently. See docs/fast.md.
    """

    def __init__(
        self,
        checkpoint: StrPath | None = None,
        *,
        model: StrPath | None = None,
        frames: int | None = None,
        prompt: str | None = None,
        clip: StrPath | None = None,
        clip_architecture: str | None = None,
        shortlist: float | None = None,
        device: str | None = None,
        fast: bool = False,
    ) -> None:
        if model is not None and checkpoint is not None:
            raise InputError('Both a model and a checkpoint are given. Keep one.')
        named = checkpoint if model is None else model
        loaded = load_model(named, clip, clip_architecture, frames=frames, prompt=prompt)
        self._scorer = Scorer(loaded, device, shortlist, fast)

    def predict(
        self,
        video: Video,
        labels: ClassSource,
        *,
        descriptions: Descriptions = None,
        top_k: int | None = None,
        fps: float | None = None,
    ) -> Prediction:
        """Rank the labels for a file or for frames, or raise ``VideoError``.

        Args:
            video: A path, or uint8 RGB frames ``[N, H, W, 3]``.
            labels: What it may show.
            descriptions: A dict from each label to a sentence or several, or its JSON file.
            top_k: Keep only this many labels.
            fps: The rate of frames or of a folder of them, if not 30. It matters to models that
                sample at a stride.
        """
        (result,) = self.predict_many(
            [video], labels, descriptions=descriptions, top_k=top_k, fps=fps
        )
        if isinstance(result, VideoError):
            raise result
        return result

    def predict_many(
        self,
        videos: Iterable[Video],
        labels: ClassSource,
        *,
        descriptions: Descriptions = None,
        top_k: int | None = None,
        fps: float | None = None,
        batch_size: int = 4,
    ) -> Iterator[Prediction | VideoError]:
        """Yield a result for each video in order, decoding ahead. A bad file yields its error."""
        if isinstance(videos, str | os.PathLike):
            raise InputError(f'predict_many takes a list of videos. For {videos}, use predict.')
        for name, count in dict(top_k=top_k, batch_size=batch_size).items():
            if count is not None and count < 1:
                raise InputError(f'{name} is {count}. Give a whole number of at least 1.')
        scorer = self._scorer
        names, text = scorer.embed(labels, descriptions)

        def read(video: Video) -> tuple[str | None, Tensor] | VideoError:
            path = os.fspath(video) if isinstance(video, str | os.PathLike) else None
            try:
                return path, scorer.clips.read(video, fps)
            except VideoError as error:
                return VideoError(path or '', error.cause)

        def prediction(path: str | None, probabilities: Tensor, own: Tensor) -> Prediction:
            ranking = rank(names, probabilities, top_k)
            by_name = dict(zip(names, own.tolist(), strict=True))
            return Prediction(path, ranking, {label: by_name[label] for label, _ in ranking})

        def results() -> Iterator[Prediction | VideoError]:
            decoded = map_ahead(read, videos, ahead=batch_size)
            for batch in batched(decoded, batch_size):
                clips = [item[1] for item in batch if not isinstance(item, VideoError)]
                scores = scorer.score(clips, text)
                for item in batch:
                    if isinstance(item, VideoError):
                        yield item
                    else:
                        yield prediction(item[0], *next(scores))

        return results()

    def embed_labels(self, labels: ClassSource, *, descriptions: Descriptions = None) -> np.ndarray:
        """Return the labels' embeddings ``[K, D]``, which an exported ONNX model takes."""
        return self._scorer.embed(labels, descriptions)[1].embeddings.cpu().numpy().copy()


def rank(names: tuple[str, ...], scores: Tensor, top_k: int | None) -> tuple[LabelScore, ...]:
    """Return the best of the scores ``[K]``. Of equal ones, the earlier label comes first."""
    order = scores.argsort(descending=True, stable=True)[:top_k]
    best = zip(order.tolist(), scores[order].tolist(), strict=True)
    return tuple(LabelScore(names[position], score) for position, score in best)
