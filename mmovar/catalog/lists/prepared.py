"""What ``mmovar prepare`` leaves under a benchmark's root.

Version 1 is a folder ``mmovar_lists`` with ``NAME.txt`` for each list, of ``file label`` lines
whose files are relative to the root, and ``manifest.json``. That has the version, the benchmark,
each list's checksum at its source, and the cause for each video that can't be used.
"""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmovar.catalog.benchmarks.facts import get_benchmark
from mmovar.catalog.limits import MAX_LIST_BYTES
from mmovar.catalog.lists.video_list import VideoList
from mmovar.catalog.text_file import TextFile
from mmovar.errors import InputError
from mmovar.store.atomic import write_whole

VERSION = 1
LISTS_FOLDER = 'mmovar_lists'
COPIES_FOLDER = 'mmovar_transcoded'
MANIFEST = f'{LISTS_FOLDER}/manifest.json'


def is_prepared(benchmark: str, root: str | Path, subset: str = 'test') -> bool:
    """Tell whether ``mmovar prepare`` has written a subset of the benchmark under this root."""
    facts = get_benchmark(benchmark)
    list_name = facts.list_name(subset)
    try:
        return list_name in _read_manifest(facts.name, Path(root).expanduser())['lists']
    except InputError:
        return False


def write_prepared(
    benchmark: str, root: Path, lists: Mapping[str, VideoList], unusable: Mapping[str, str]
) -> None:
    """Store lists of files relative to the root, and the causes of the unusable files."""
    for name, listed in lists.items():
        pairs = zip(listed.files, listed.labels, strict=True)
        lines = ''.join(f'{file} {label}\n' for file, label in pairs)
        write_whole(root / LISTS_FOLDER / f'{name}.txt', lines)
    manifest = dict(
        version=VERSION,
        benchmark=benchmark,
        lists={name: dict(sha256=it.checksum, videos=len(it.files)) for name, it in lists.items()},
        unusable=unusable,
    )
    write_whole(root / MANIFEST, json.dumps(manifest, indent=1))


def read_prepared(benchmark: str, root: Path, list_name: str) -> tuple[VideoList, dict[str, str]]:
    """Return a stored list, and the causes of the benchmark's unusable files."""
    manifest = _read_manifest(benchmark, root)
    if list_name not in manifest['lists']:
        raise InputError(
            f'{root} was prepared without the list {list_name!r}. Put the training videos there, '
            f"in class folders or with train.csv or MMAction2's list. {_advice(benchmark, root)}"
        )
    path, entry = root / LISTS_FOLDER / f'{list_name}.txt', manifest['lists'][list_name]
    classes = get_benchmark(benchmark).class_names(list_name)
    try:
        lines = path.read_text('utf-8', 'surrogateescape').split('\n')[:-1]
        pairs = [line.rsplit(' ', 1) for line in lines]
        labels = tuple(int(label) for _, label in pairs)
        if len(labels) != entry['videos'] or not set(labels) <= set(range(len(classes))):
            raise ValueError
    except (OSError, ValueError) as error:
        raise InputError(f'{path} is missing or was changed. {_advice(benchmark, root)}') from error
    files = [file for file, _ in pairs]
    return VideoList(files, labels, classes, entry['sha256']), manifest['unusable']


def _read_manifest(benchmark: str, root: Path) -> dict[str, Any]:
    path, advice = root / MANIFEST, _advice(benchmark, root)
    if not path.is_file():
        raise InputError(f'{get_benchmark(benchmark).title} is not prepared in {root}. {advice}')
    try:
        manifest = TextFile(path, 'manifest', MAX_LIST_BYTES).json()
        if manifest['version'] > VERSION:
            problem = f'is of version {manifest["version"]}, from a newer mmovar'
        elif manifest['benchmark'] != benchmark:
            problem = f'is for {manifest["benchmark"]}, not {benchmark}. Check data_root'
        else:
            return dict(lists=manifest['lists'], unusable=manifest['unusable'])
    except (InputError, KeyError, TypeError):
        problem = 'is damaged'
    raise InputError(f'{path} {problem}. {advice}')


def _advice(benchmark: str, root: Path) -> str:
    return f'Run: mmovar prepare {benchmark} --root {shlex.quote(str(root))}'
