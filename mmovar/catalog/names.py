"""Class names: matching their spellings, and putting them in words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def name_key(name: str) -> str:
    """Reduce a name to what its spellings share: no letter case, blanks or punctuation."""
    name = unicodedata.normalize('NFKC', name).casefold()
    # "level 1.5" is not "level 15", and "C#" is not "C".
    name = re.sub(r'(?<=\d)[\W_]+(?=\d)|#', '+', name)
    return ''.join(letter for letter in name if unicodedata.category(letter)[0] in 'LMNS')


def in_words(name: str) -> str:
    """Turn ``brush_hair`` into ``brush hair``, and ``ApplyEyeMakeup`` into ``Apply Eye Makeup``."""
    if ' ' not in name:
        name = ''.join(
            f' {letter}'
            if letter.isupper() and (before.islower() or (before.isupper() and after.islower()))
            else letter
            for before, letter, after in zip(f' {name}', name, f'{name[1:]} ', strict=False)
        )
    return ' '.join(name.replace('_', ' ').split()) or name


def some(names: Sequence[str]) -> str:
    """Quote the first three names, and count the rest."""
    more = f' and {len(names) - 3:,} more' if len(names) > 3 else ''
    return ', '.join(map(repr, names[:3])) + more


class NameIndex:
    """Finds a name's position, as typed or in any spelling that fits only one name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}
        self._loose: dict[str, int | None] = {'': None}
        for name, position in self._exact.items():
            key = name_key(name)
            self._loose[key] = None if key in self._loose else position

    def find(self, name: str) -> int | None:
        """Return the position, or None."""
        return self._exact[name] if name in self._exact else self._loose.get(name_key(name))

    def suggestion(self, name: str) -> str:
        """Return a sentence that offers the nearest name, or nothing if none is near."""
        nearest = get_close_matches(name, self._exact, n=1)
        return f' Did you mean {nearest[0]!r}?' if nearest else ''
