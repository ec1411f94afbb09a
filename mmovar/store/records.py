"""Read the versioned JSON files that runs and indexes leave behind."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mmovar.errors import InputError

RESULTS_FILE = 'results.json'
RESULTS_FORMAT = 1
_Record = TypeVar('_Record')


def read_record(path: Path, newest_format: int, parse: Callable[[Any], _Record]) -> _Record:
    """Return what ``parse`` makes of a file's content, having checked its format."""
    try:
        content = json.loads(path.read_bytes())
        if content['format'] <= newest_format:
            return parse(content)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f'{path} is damaged. Move its folder away to make it again.') from error
    raise InputError(f'{path} has the newer format {content["format"]}. Upgrade mmovar.')


def having(*keys: str) -> Callable[[Any], dict[str, Any]]:
    return lambda content: content | {key: content[key] for key in keys}


def read_results(folder: Path) -> dict[str, Any]:
    return read_record(folder / RESULTS_FILE, RESULTS_FORMAT, having('metrics', 'subsets'))


def leaves(value: Any, *path: str) -> Iterator[tuple[str, Any]]:
    """Yield each setting in nested dicts and lists, with its dotted key."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, *path, str(key))
    else:
        yield '.'.join(path), value


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Say how two sets of :func:`leaves` differ, the outermost settings first."""
    return [
        f'{key} was {then.get(key)!r} and is now {now.get(key)!r}'
        for key in sorted({*then, *now}, key=lambda key: (key.count('.'), key))
        if then.get(key) != now.get(key)
    ]
