"""What a whole video shows. It needs no PyTorch."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PlainSerializer

from mmovar.tasks.results import Result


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
        cls,
        video: str | None,
        names: Sequence[str],
        scores: Sequence[ArrayLike],
        top_k: int | None = None,
    ) -> 'Prediction':
        """``scores`` are the probabilities and the labels' own, each ``[views, K]``."""
        shares, independent = (np.asarray(each).mean(axis=0) for each in scores)
        ranking, own = (
            rank(names, shares, top_k),
            dict(zip(names, independent.tolist(), strict=True)),
        )
        return cls(video=video, ranking=ranking, independent={n: own[n] for n, _ in ranking})

    @property
    def label(self) -> str:
        """The best label."""
        return self.ranking[0].label

    @property
    def score(self) -> float:
        """The best label's probability."""
        return self.ranking[0].score


def rank(names: Sequence[str], scores: np.ndarray, top_k: int | None) -> tuple[LabelScore, ...]:
    """Return the best of the scores ``[K]``. Of equal ones, the earlier label comes first."""
    order = np.argsort(-scores, kind='stable')[:top_k]
    best = zip(order.tolist(), scores[order].tolist(), strict=True)
    return tuple(LabelScore(names[position], score) for position, score in best)
