"""Say what whole videos show."""

from collections.abc import Iterable, Iterator, Sequence

import torch

from mmovar.encoding.clips import Clip
from mmovar.encoding.model import Model, Scores
from mmovar.encoding.whole import LongVideo, whole_videos
from mmovar.models import TextFeatures
from mmovar.video import VideoError
from mmovar.video.source import Source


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
