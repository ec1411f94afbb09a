"""Say what whole videos show."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field, PlainSerializer
from torch import Tensor

from mmovar.encoding.clips import Clip
from mmovar.encoding.model import Model, Scores
from mmovar.encoding.whole import LongVideo, whole_videos
from mmovar.models import TextFeatures
from mmovar.tasks.results import Result
from mmovar.video import VideoError
from mmovar.video.source import Source


class LabelScore(NamedTuple):
    """A label as it was given, and its probability among all the labels, or its own if alone."""

    label: str
    score: float


def _as_objects(ranking: Iterable[LabelScore]) -> list[dict[str, Any]]:
    return [each._asdict() for each in ranking]


class Prediction(Result):
    """What a video shows.

    Attributes:
        video: Its path, or None if it was given as frames.
        ranking: The labels, best first.
        independent: For each of those, a score from 0 to 1 that doesn't depend on the others.
    """

    video: str | None
    ranking: Annotated[
        tuple[LabelScore, ...],
        Field(serialization_alias='predictions'),
        PlainSerializer(_as_objects),
    ]
    independent: dict[str, float]

    @classmethod
    def of(
        cls, video: str | None, names: Sequence[str], scores: Scores, top_k: int | None = None
    ) -> 'Prediction':
        ranking = rank(names, scores.probabilities.mean(dim=0), top_k)
        own = dict(zip(names, scores.independent.mean(dim=0).tolist(), strict=True))
        return cls(video=video, ranking=ranking, independent={n: own[n] for n, _ in ranking})

    @property
    def label(self) -> str:
        """The best label."""
        return self.ranking[0].label

    @property
    def score(self) -> float:
        """The best label's probability."""
        return self.ranking[0].score


def score_all(
    model: Model,
    sources: Iterable[Source],
    texts: Sequence[TextFeatures],
    stored: bool = False,
    batch_size: int = 4,
) -> Iterator[tuple[Source, list[Scores] | VideoError]]:
    """Yield each source with its scores for each text, or else with its error."""
    for source, video in whole_videos(model, sources, stored, batch_size):
        try:
            found = video if isinstance(video, VideoError) else scores_of(model, video, texts)
        except VideoError as error:  # Some are decoded only now.
            found = error
        yield source, found


def scores_of(model: Model, video: Clip | LongVideo, texts: Sequence[TextFeatures]) -> list[Scores]:
    """Over a long video, probabilities are averaged, and a label's own score is its highest."""
    if isinstance(video, Clip):
        return [model.score(video, text) for text in texts]
    mean, highest, _ = video.summary(
        lambda features: torch.stack([torch.stack(model.scores(features, t), 1) for t in texts], 1)
    )
    shares = highest if mean.shape[-1] == 1 or model.detector else mean
    return list(map(Scores, shares[:, :1], highest[:, 1:]))


def rank(names: Sequence[str], scores: Tensor, top_k: int | None) -> tuple[LabelScore, ...]:
    """Return the best of the scores ``[K]``. Of equal ones, the earlier label comes first."""
    order = scores.argsort(descending=True, stable=True)[:top_k]
    best = zip(order.tolist(), scores[order].tolist(), strict=True)
    return tuple(LabelScore(names[position], score) for position, score in best)
