"""A test's logits, read among the classes of one list at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from mmovar.models.mixtures import Mixture
from mmovar.models.necks.class_sampling import with_left_out_last

PREDICTION = 'prediction'


@dataclass(frozen=True)
class RecordedLogits:
    """One way of scoring each readable video against its benchmark's whole vocabulary.

    Attributes:
        records: For each video's index, its logits ``[views, K]`` by the name of their reading.
        reading: The one to give.
        top_classes: If given, only this many classes compete: the likeliest by the prior.
        mixtures: For each video's index, what its prediction was mixed from, if it was.
    """

    records: Mapping[int, Mapping[str, Tensor]]
    reading: str = PREDICTION
    top_classes: int | None = None
    mixtures: Mapping[int, Mixture] = field(default_factory=dict)

    def __contains__(self, video: int) -> bool:
        return video in self.records

    def among(self, video: int, columns: Tensor, test: str = '') -> Tensor:
        """Return a video's logits ``[views, len(columns)]``, as if those were all the classes."""
        record = self.records[video]
        mixture = self.mixtures.get(video)
        logits = mixture.among(columns, test) if mixture else record[self.reading][:, columns]
        if self.top_classes is None or len(columns) <= self.top_classes:
            return logits
        # A cosine head has one reading, which is the prior itself.
        prior = record.get('global', record[PREDICTION])[:, columns]
        likeliest = torch.topk(prior, self.top_classes).indices
        return with_left_out_last(logits.gather(1, likeliest), likeliest, prior)
