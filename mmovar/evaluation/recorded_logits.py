"""A test's logits, read among the classes of one list at a time."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from mmovar.models.necks.class_sampling import with_left_out_last

PREDICTION = 'prediction'


@dataclass(frozen=True)
class RecordedLogits:
    """One way of scoring each readable video against its benchmark's whole vocabulary.

    Attributes:
        records: For each video's index, its logits ``[views, K]`` by the name of their reading.
        reading: The one to give.
        top_classes: If given, only this many classes compete: the likeliest by the prior.
    """

    records: Mapping[int, Mapping[str, Tensor]]
    reading: str = PREDICTION
    top_classes: int | None = None

    def __contains__(self, video: int) -> bool:
        return video in self.records

    def among(self, video: int, columns: Tensor) -> Tensor:
        """Return a video's logits ``[views, len(columns)]``, as if those were all the classes."""
        record = self.records[video]
        logits = record[self.reading][:, columns]
        if self.top_classes is None or len(columns) <= self.top_classes:
            return logits
        # A cosine head has one reading, which is the prior itself.
        prior = record.get('global', record[PREDICTION])[:, columns]
        likeliest = torch.topk(prior, self.top_classes).indices
        return with_left_out_last(logits.gather(1, likeliest), likeliest, prior)
