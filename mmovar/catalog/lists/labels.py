"""From the labels that a list gives as text to positions in a vocabulary."""

import re
import warnings
from collections import Counter
from pathlib import Path

from mmovar.catalog.limits import MAX_CLASSES
from mmovar.catalog.lists.label_file import Classes
from mmovar.catalog.names import NameIndex, name_key
from mmovar.catalog.text_file import error_at, whole_number
from mmovar.errors import InputError

_SEVERAL = re.compile(r'[;|]|,\S|^\[.*,.*\]$|^\d+(,?\s+\d+)+$')
_FOR_NAMES = 'For names, add the header "file,class_name".'
_Settled = tuple[tuple[str, ...], dict[str, int]]


def several_classes(names: list[str]) -> str | None:
    """Return the first name that may be a list of classes."""
    known = set(names)
    for name in names:
        parts = re.split(r', | ?[/+&] ?', name)
        if _SEVERAL.search(name) or (parts[1:] and known.issuperset(parts)):
            return name
    return None


def name_with_numbers(names: list[str]) -> str | None:
    """Return the first name that has a number beside its words, if most do or it is a time."""
    found = [name for name in names if re.search(r'^\d\S*\s|\s\d', name)]
    timed = (name for name in found if re.match(r'\d+[:.]\d', name))
    return found[0] if 2 * len(found) > len(names) else next(timed, None)


class ListedLabels:
    """A list's distinct labels: each one's first line, and its videos' count in each folder."""

    def __init__(self, path: Path, are_names: bool, is_tabbed: bool) -> None:
        self.path, self.are_names, self.is_tabbed = path, are_names, is_tabbed
        self.lines, self.folders = dict[str, int | None](), Counter[tuple[str, str]]()

    def settle(self, classes: Classes | None, first: int | None) -> _Settled:
        """Return the classes, which the list names if none are given, and each label's position."""
        values = {label: None if self.are_names else whole_number(label) for label in self.lines}
        numbers = {label: value for label, value in values.items() if value is not None}
        if len(numbers) < len(values):
            names = classes.names if classes else self._own_names(numbers)
            return names, self._by_name(names)
        if classes is None:
            return self._by_folder(numbers)
        names, low, high = classes.names, min(numbers.values()), max(numbers.values())
        if first is None and set(numbers) <= set(names):
            positions = self._by_name(names)
            if low == 0 and high < len(names) and positions != numbers:
                advice = f'For numbers, set first_label=0. {_FOR_NAMES}'
                raise self._error(f'a label may be the name of a class or its number. {advice}')
            return names, positions
        first = self._first_label(classes, numbers, low, high) if first is None else first
        for label in (it for it in numbers if not first <= numbers[it] < first + len(names)):
            advice = 'Check that the classes belong to this list.'
            if low in (0, 1) and high - low < len(names):
                advice = f'If the labels count from {low}, set first_label={low}.'
            outside = f'is outside the vocabulary ({first} to {first + len(names) - 1}).'
            raise self._error(f'label {label} {outside} {advice}', label)
        return names, {label: number - first for label, number in numbers.items()}

    def _own_names(self, numbers: dict[str, int]) -> tuple[str, ...]:
        words = [label for label in self.lines if label not in numbers]
        if len(words) <= len(numbers):
            raise self._error(
                f'{words[0]!r} is not a number, as others are. {_FOR_NAMES}', words[0]
            )
        if not self.are_names and (label := several_classes(words)):
            doubt = f'{label!r} may be one class or several. {_FOR_NAMES}'
            # This is how `split` has written such a name.
            if not self.is_tabbed:
                raise self._error(doubt, label)
            self._warn(f'{doubt} It is read as one.', label)
        elif not self.are_names and (label := name_with_numbers(words)):
            reading = f'read {label!r} as a name, though its numbers may be times or columns.'
            advice = f'Title any columns, as in "file,start,end,label". {_FOR_NAMES}'
            self._warn(f'{reading} {advice}', label)
        spellings = {name_key(label) or label: label for label in reversed(self.lines)}
        if len(spellings) > MAX_CLASSES:
            raise self._error(f'a vocabulary may have at most {MAX_CLASSES:,} classes.')
        for label in self.lines:
            if (name := spellings[name_key(label) or label]) != label:
                self._warn(f'read {label!r} as {name!r}. If they differ, give the classes.', label)
                break
        return tuple(sorted(spellings.values()))

    def _by_name(self, names: tuple[str, ...]) -> dict[str, int]:
        index, positions = NameIndex(names), {}
        for label in self.lines:
            if (position := index.find(label)) is None:
                advice = index.suggestion(label) or ' Add it to the classes, or remove the line.'
                if whole_number(label) is not None:
                    advice = ' Other lines give names. Use either names or numbers throughout.'
                raise self._error(f'{label!r} is not one of the classes.{advice}', label)
            positions[label] = position
        return positions

    def _by_folder(self, numbers: dict[str, int]) -> _Settled:
        pairs = sorted({(numbers[label], folder) for label, folder in self.folders})
        names = tuple(folder for _, folder in pairs)
        if '' in names or not len(pairs) == len(set(names)) == len(set(numbers.values())) > 1:
            raise self._error('the labels are numbers, and nothing names them. Give the classes.')
        position = {number: position for position, (number, _) in enumerate(pairs)}
        return names, {label: position[number] for label, number in numbers.items()}

    def _first_label(self, classes: Classes, numbers: dict[str, int], low: int, high: int) -> int:
        index, offsets, witnesses = NameIndex(classes.names), Counter[int](), []
        for (label, folder), videos in self.folders.items():
            if (position := index.find(folder)) is not None:
                offsets[numbers[label] - position] += videos
                witnesses += [(label, folder, position)] * (numbers[label] != position)
        if 2 * offsets.total() > self.folders.total():
            # Some videos may have been relabelled on purpose, but not most.
            first, agreeing = offsets.most_common(1)[0]
            if first in (0, 1) and 2 * agreeing > offsets.total():
                return first
            label, folder, position = witnesses[0]
            clash = f'label {label} is given in the folder {folder!r}, which is class {position}.'
            raise self._error(f'{clash} Check the order of the classes, or set first_label.', label)
        if (low, high) == (0, len(classes.names) - 1):
            return 0
        if classes.first_id is None and low > 0 and high < len(classes.names):
            doubt = f'labels from {low} to {high} may count from 0 or from 1. '
            advice = 'Set first_label=0 or first_label=1.'
            raise self._error(doubt + advice, min(numbers, key=numbers.__getitem__))
        return classes.first_id or 0

    def _warn(self, message: str, label: str) -> None:
        warnings.warn(str(self._error(message, label)), stacklevel=1)

    def _error(self, message: str, label: str = '') -> InputError:
        return error_at(self.path, self.lines.get(label), message)
