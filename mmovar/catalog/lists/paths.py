"""A long sequence of paths in little memory."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import Any, overload


class PackedPaths(Sequence[str]):
    """Paths in one buffer. Loader workers share it, whereas they would copy a list of strings."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._bytes = bytearray()
        self._starts = array('q', [0])
        for path in paths:
            self._bytes += path.encode(errors='surrogateescape')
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
        return self._decode(self._starts[chosen], self._starts[chosen + 1])

    def __iter__(self) -> Iterator[str]:
        return starmap(self._decode, pairwise(self._starts))

    def _decode(self, start: int, end: int) -> str:
        return self._bytes[start:end].decode(errors='surrogateescape')

    def __repr__(self) -> str:
        return f'PackedPaths({len(self)} paths)'

    def __deepcopy__(self, memo: dict[int, Any]) -> 'PackedPaths':
        return self
