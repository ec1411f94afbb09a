"""Sentences that say what a class looks like."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmovar.catalog.limits import MAX_LABEL_FILE_BYTES
from mmovar.catalog.names import NameIndex
from mmovar.catalog.text_file import TextFile, whole_number
from mmovar.errors import InputError


def read_descriptions(
    source: str | Path | Mapping[Any, Any], names: Sequence[str], numbered: Sequence[str]
) -> list[tuple[str, ...]]:
    """Return the descriptions of each named class.

    Args:
        source: An object from class name or class index to a text or texts, or its JSON file.
        names: The classes to describe.
        numbered: The classes that indices count through, of which ``names`` may be a part.
    """
    place, table = 'The descriptions', source
    if isinstance(source, str | Path):
        place, table = str(source), TextFile(source, 'JSON file', MAX_LABEL_FILE_BYTES).json()
    if not isinstance(table, Mapping):
        raise InputError(f'{place}: expected an object from class name or index to text.')
    texts = {str(key).strip(): value for key, value in table.items()}
    index = NameIndex(texts)
    if any(index.find(name) is None for name in names):
        texts = _by_name(place, texts, numbered)
        index = NameIndex(texts)

    values, described = list(texts.values()), []
    for name in names:
        if (position := index.find(name)) is None:
            raise InputError(f'{place}: the class {name!r} has no description. Add one.')
        value = values[position]
        sentences = value if isinstance(value, list | tuple) else [value]
        if not sentences or not all(isinstance(text, str) and text.strip() for text in sentences):
            raise InputError(f'{place}: {name!r} has {value!r}. Give a text or a list of texts.')
        described.append(tuple(text.strip() for text in sentences))
    return described


def _by_name(place: str, texts: dict[str, Any], numbered: Sequence[str]) -> dict[str, Any]:
    numbers = {key: number for key in texts if (number := whole_number(key)) is not None}
    for number in numbers.values():
        if not 0 <= number < len(numbered):
            raise InputError(
                f'{place}: there is no class {number}. Indices run from 0 to {len(numbered) - 1}.'
            )
    # Fewer indices than classes may count through another list, such as the base classes alone.
    if len(numbers) == len(texts) and (lacking := set(range(len(numbered))) - {*numbers.values()}):
        first = min(lacking)
        raise InputError(
            f'{place}: class {first}, {numbered[first]!r}, has no description. '
            f'Describe all {len(numbered)} classes, or use names in place of indices.'
        )
    return {numbered[numbers[key]] if key in numbers else key: texts[key] for key in texts}
