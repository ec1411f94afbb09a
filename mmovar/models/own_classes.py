"""The classes for which a part holds weights of their own."""

import re
import zlib
from collections.abc import Sequence

from mmovar.catalog.names import NameIndex
from mmovar.errors import InputError


class OwnClasses:
    """The ``training_classes`` of the part in a ``slot``.

    Attributes:
        key: A name for their weights, so that another vocabulary's never load in their place.
    """

    def __init__(self, names: Sequence[str] | None, slot: str) -> None:
        self._setting = f'model.{slot}.training_classes'
        if not names or isinstance(names, str):
            raise InputError(
                'This model has weights for each class, and needs its classes. `mmovar train` '
                'takes them from the data, and `mmovar test` from the checkpoint. Elsewhere, list '
                f'their names in {self._setting}.'
            )
        self.names, self._index = tuple(names), NameIndex(names)
        self.key = f'for_{zlib.crc32(ascii(self.names).encode()):08x}'

    def __len__(self) -> int:
        return len(self.names)

    def rows(self, names: Sequence[str]) -> list[int | None]:
        """Return each name's place among them. Unless all of them are named, none has one."""
        rows = [self._index.find(name) for name in names]
        is_whole = sorted(row for row in rows if row is not None) == list(range(len(self)))
        return rows if is_whole else [None] * len(rows)

    def check_training_on(self, names: tuple[str, ...]) -> None:
        if names != self.names:
            raise InputError(f"{self._setting} aren't the data's, in their order. Set it to None.")


def without_key(weight_name: str) -> str:
    """Return a weight's name without the key of any classes that it belongs to."""
    return re.sub(r'\.for_[0-9a-f]{8}\b', '', weight_name)
