"""A long sequence of paths in little memory."""

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, overload


class PackedPaths(Sequence[str]):
    """Paths in one buffer. Loader workers share it, whereas they would copy a list of strings."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._bytes = bytearray()
        self._starts = array('q', [0])
        for path in paths:
            self._bytes += os.fsencode(path)
            self._starts.append(len(self._bytes))

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: int | slice) -> str | list[str]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[position] for position in chosen]
        return os.fsdecode(bytes(self._bytes[self._starts[chosen] : self._starts[chosen + 1]]))

    def __iter__(self) -> Iterator[str]:
        for start, end in pairwise(self._starts):
            yield os.fsdecode(bytes(self._bytes[start:end]))

    def __repr__(self) -> str:
        return f'PackedPaths({len(self)} paths)'

    def __deepcopy__(self, memo: dict[int, Any]) -> 'PackedPaths':
        return self
