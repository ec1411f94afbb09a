"""One test list, as rows and columns of its benchmark's scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Subset:
    """A test list and the classes among which its videos are told apart.

    Attributes:
        benchmark: The subsets of one benchmark share one vocabulary, and its videos' scores.
        name: Such as ``'split1'`` or ``'novel'``.
        videos: For each listed video, its index in the data set that is tested.
        labels: For each listed video, its class as a position in ``classes``.
        classes: The subset's class names.
        columns: For each of ``classes``, its position in the benchmark's vocabulary.
        checksum: SHA-256 of the list file, if the videos came from one.
    """

    benchmark: str
    name: str
    videos: Sequence[int]
    labels: tuple[int, ...]
    classes: tuple[str, ...]
    columns: tuple[int, ...]
    checksum: str | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> 'Subset':
        return self
