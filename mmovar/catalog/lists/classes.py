"""The ways to say what the classes are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmovar.catalog.benchmarks.facts import BENCHMARKS, get_benchmark
from mmovar.catalog.limits import MAX_CLASSES
from mmovar.catalog.lists.folders import class_folders
from mmovar.catalog.lists.label_file import Classes, read_label_file
from mmovar.errors import InputError

ClassSource = Sequence[str] | str | Path | Classes
"""Names, a label file, a folder of class folders, or a benchmark's name."""


def is_benchmark(classes: ClassSource | None) -> bool:
    """Tell whether the classes are given by a benchmark's name."""
    return isinstance(classes, str) and classes in BENCHMARKS


def read_classes(classes: ClassSource) -> Classes:
    """Return the names that a source of classes gives."""
    if isinstance(classes, Classes):
        return classes
    if is_benchmark(classes):
        return Classes(get_benchmark(str(classes)).classes)
    if isinstance(classes, str | Path):
        path = Path(classes).expanduser()
        if not path.exists():
            raise InputError(
                f'{classes}: there is no such label file or folder. Classes may also be a list '
                f'of names, or one of {", ".join(BENCHMARKS)}.'
            )
        return Classes(tuple(class_folders(path))) if path.is_dir() else read_label_file(path)
    if not isinstance(classes, Sequence):
        raise InputError(f'The classes are {classes!r}. Give a list of names, or a label file.')
    if len(classes) > MAX_CLASSES:
        raise InputError(f'A vocabulary may have at most {MAX_CLASSES:,} classes.')
    names: tuple[Any, ...] = tuple(classes)
    for position, name in enumerate(names):
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f'Class {position} is {name!r}. Each class needs a name in text.')
    return Classes(names)
