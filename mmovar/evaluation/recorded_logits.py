"""A test's logits, read among the classes of one list at a time."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

PREDICTION = 'prediction'


@dataclass(frozen=True)
class RecordedLogits:
    """One way of scoring each readable video against its benchmark's whole vocabulary.

    Attributes:
        records: For each video's index, its logits ``[views, K]`` by the name of their reading.
        reading: The one to give.
    """

    records: Mapping[int, Mapping[str, Tensor]]
    reading: str = PREDICTION

    def __contains__(self, video: int) -> bool:
        return video in self.records

    def among(self, video: int, columns: Tensor) -> Tensor:
        """Return a video's logits ``[views, len(columns)]``, as if those were all the classes."""
        return self.records[video][self.reading][:, columns]
