"""From the labels that a list gives as text to positions in a vocabulary."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from mmovar.catalog.limits import MAX_CLASSES
from mmovar.catalog.lists.label_file import Classes
from mmovar.catalog.names import NameIndex, name_key
from mmovar.catalog.text_file import whole_number
from mmovar.errors import InputError


@dataclass
class ListedLabels:
    """The distinct labels of one list.

    Attributes:
        path: The list.
        lines: For each label, in order of appearance, the line on which it first appears.
        folders: How many videos have each pair of label and folder name.
    """

    path: Path
    lines: dict[str, int | None] = field(default_factory=dict)
    folders: Counter[tuple[str, str]] = field(default_factory=Counter)

    def own_classes(self, are_names: bool) -> tuple[tuple[str, ...], dict[str, int]]:
        """Return the classes that the list itself names, and each label's position among them."""
        numbers = self._numbers()
        if numbers and not are_names:
            return self._folder_classes(numbers)
        words = [label for label in self.lines if whole_number(label) is None]
        if 2 * len(words) <= len(self.lines) and not are_names:
            raise self._error(
                words[0],
                f'{words[0]!r} is not a number, as other labels are. If they are all names, '
                'add the header "file,class_name".',
            )
        spellings: dict[str, str] = {}
        for label in self.lines:
            spellings.setdefault(name_key(label) or label, label)
        if len(spellings) > MAX_CLASSES:
            raise InputError(f'{self.path}: a vocabulary may have at most {MAX_CLASSES:,} classes.')
        names = tuple(sorted(spellings.values()))
        return names, self._by_name(names)

    def positions(self, classes: Classes, first: int | None, are_names: bool) -> dict[str, int]:
        """Return each label's position among the classes."""
        names, numbers = classes.names, self._numbers()
        if are_names or not numbers:
            return self._by_name(names)
        if first is None and set(numbers) <= set(names):
            positions = self._by_name(names)
            clash = next((label for label in numbers if numbers[label] != positions[label]), None)
            if clash and min(numbers.values()) == 0 and max(numbers.values()) < len(names):
                raise self._error(
                    clash,
                    f'{clash} may be the name of a class or its number. For numbers, set '
                    'first_label=0. For names, add the header "file,class_name".',
                )
            return positions
        if first is None:
            first = self._first_label(classes, numbers)
        self._check_range(numbers, first, len(names))
        return {label: number - first for label, number in numbers.items()}

    def _numbers(self) -> dict[str, int]:
        """Return the labels' values if all are whole numbers, and otherwise none."""
        numbers = {label: n for label in self.lines if (n := whole_number(label)) is not None}
        return numbers if len(numbers) == len(self.lines) else {}

    def _by_name(self, names: tuple[str, ...]) -> dict[str, int]:
        index, positions = NameIndex(names), {}
        for label in self.lines:
            position = index.find(label)
            if position is None:
                advice = index.suggestion(label) or ' Add it to the classes, or remove the line.'
                if whole_number(label) is not None:
                    advice = ' Other lines give names. Use either names or numbers throughout.'
                raise self._error(label, f'{label!r} is not one of the classes.{advice}')
            positions[label] = position
        return positions

    def _folder_classes(self, numbers: dict[str, int]) -> tuple[tuple[str, ...], dict[str, int]]:
        pairs = sorted({(numbers[label], folder) for label, folder in self.folders})
        names = tuple(folder for _, folder in pairs)
        if '' in names or not len(pairs) == len(set(names)) == len(set(numbers.values())) > 1:
            raise InputError(
                f'{self.path}: the labels are numbers, and nothing names them. '
                'Give the classes, as a label file or a list of names.'
            )
        position = {number: position for position, (number, _) in enumerate(pairs)}
        return names, {label: position[number] for label, number in numbers.items()}

    def _first_label(self, classes: Classes, numbers: dict[str, int]) -> int:
        """Return the number that the labels count from, if something settles it."""
        count, low, high = len(classes.names), min(numbers.values()), max(numbers.values())
        lowest = min(numbers, key=numbers.__getitem__)
        if (first := self._first_label_by_folders(classes.names, numbers)) is not None:
            return first
        if low == 0 and high == count - 1:
            return 0
        if classes.first_id is not None:
            return classes.first_id
        if low > 0 and high < count:
            raise self._error(
                lowest,
                f'the lowest label is {low} and the highest {high}, so with {count} classes they '
                'may count from 0 or from 1. Set first_label=0 or first_label=1.',
            )
        return 0

    def _first_label_by_folders(
        self, names: tuple[str, ...], numbers: dict[str, int]
    ) -> int | None:
        index, offsets = NameIndex(names), Counter[int]()
        witnesses: dict[int, tuple[str, str]] = {}
        for (label, folder), videos in self.folders.items():
            if (position := index.find(folder)) is not None:
                offsets[numbers[label] - position] += videos
                witnesses.setdefault(numbers[label] - position, (label, folder))
        if 2 * offsets.total() <= self.folders.total():
            return None
        # Some videos may have been relabelled on purpose, but not most.
        first, agreeing = offsets.most_common(1)[0]
        if first in (0, 1) and 2 * agreeing > offsets.total():
            return first
        label, folder = next(witness for offset, witness in witnesses.items() if offset != 0)
        raise self._error(
            label,
            f'label {label} is given to videos in the folder {folder!r}, which is class '
            f'{index.find(folder)}. Check the order of the classes. If it is right, set '
            'first_label to the number of the first.',
        )

    def _check_range(self, numbers: dict[str, int], first: int, count: int) -> None:
        low, high = min(numbers.values()), max(numbers.values())
        for label, number in numbers.items():
            if not first <= number < first + count:
                advice = 'Check that the classes belong to this list.'
                if low in (0, 1) and high - low < count:
                    advice = (
                        f'The labels run from {low} to {high}; '
                        f'if they count from {low}, set first_label={low}.'
                    )
                outside = f'is outside the vocabulary ({first} to {first + count - 1}).'
                raise self._error(label, f'label {label} {outside} {advice}')

    def _error(self, label: str, message: str) -> InputError:
        line = self.lines[label]
        return InputError(f'{self.path}{f", line {line}" if line else ""}: {message}')
