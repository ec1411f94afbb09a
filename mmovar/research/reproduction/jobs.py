"""One call of ``mmovar train`` or ``mmovar test``, and the record that it leaves in its folder.

The record, ``reproduce.json``, holds its format (1), the resolved config as ``settings`` with
dotted keys, whether the job has ``finished``, and perhaps a digest of each list's ``videos``.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from mmovar.catalog import get_benchmark
from mmovar.catalog.lists.prepared import read_prepared
from mmovar.errors import InputError
from mmovar.store.atomic import replacing
from mmovar.store.migrations import READING, REVISIONS, Revision
from mmovar.store.records import (
    RESULTS_FILE,
    differences,
    having,
    leaves,
    read_record,
    read_results,
)

_FORMAT = 1
_RECORD = 'reproduce.json'
_DIFFERENCES_SHOWN = 3
_WAY_OUT = 'It is not reused. Choose another --work-dir, or move that folder away.'
# These may change between an interruption and its resumption: they decide speed, memory and logs.
# Shortcuts and variables count only through the settings that they reach.
_INCIDENTAL = re.compile(
    r'(work_dir|env_cfg|log_|visualizer|default_hooks\.(logger|checkpoint\.minutes))'
    r'|.*\.(batch_size|num_workers|persistent_workers|pin_memory|prefetch_factor)$'
    r'|model(\..*)?\.(recompute|chunk_size)$'
    r'|(num_frames|image_size|flip|prompts|applied_shortcuts|synced_pipelines|train_data)\b'
    r'|(train|test)_pipeline\b'
)


class Data(NamedTuple):
    """A subset of a benchmark that a job reads."""

    benchmark: str
    root: str
    subset: str
    shots: int = 16
    draw: int = 1

    def digest(self) -> str | None:
        """Identify its videos by their names, labels and sizes, if it is prepared here."""
        name = get_benchmark(self.benchmark).list_name(self.subset, self.shots, self.draw)
        root = Path(self.root).expanduser()
        try:
            listed, unusable = read_prepared(self.benchmark, root, name)
        except InputError:
            return None
        paths = (root / file for file in listed.files if file not in unusable)
        sizes = [path.stat().st_size if path.exists() else None for path in paths]
        return sha256(ascii((list(listed.files), listed.labels, sizes)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Job:
    """A run of the ``tool`` ``'train'`` or ``'test'``. A test reads what its ``training`` left.

    ``outdated`` are the revisions that the run was begun without.
    """

    tool: str
    config_file: str
    folder: Path
    arguments: tuple[str, ...]
    settings: dict[str, Any]
    data: tuple[Data, ...]
    training: 'Job | None' = None
    outdated: tuple[Revision, ...] = ()

    def command(self) -> list[str]:
        resumes = self.tool == 'train' and self._has_output()
        return [*self.arguments, *(['--resume'] if resumes else [])]

    def is_finished(self) -> bool:
        """Tell whether the work is done. Refuse a folder that holds other work."""
        if not self._has_output():
            return False
        record = self._stored()
        then = {each.key: each.before for each in self.outdated} | record['settings']
        if changed := differences(settings_of(then, self.tool), self.settings):
            shown = '; '.join(changed[:_DIFFERENCES_SHOWN])
            raise InputError(f'{self.folder} was made with other options: {shown}. {_WAY_OUT}')
        for data, now in self._digests.items():
            if now and record.get('videos', {}).get(data) not in (None, now):
                raise InputError(f'{self.folder} was made with other videos in {data}. {_WAY_OUT}')
        return record['finished']

    def missed_revisions(self) -> list[Revision]:
        """Return the revisions that this job has, and the run in its folder lacks."""
        then = self._stored()['settings'] if self._has_output() else self.settings
        return [
            each
            for each in REVISIONS
            if self.settings.get(each.key) == each.after
            and then.get(each.key, each.before) == each.before
        ]

    def warning(self) -> str | None:
        if self.training and self.training.outdated:
            return self.training.warning()
        lacks = ', and '.join(each.lack for each in self.outdated)
        way_out = "For today's, move that folder away."
        return f'{self.folder} has an outdated recipe: {lacks}. {way_out}' if lacks else None

    def record(self, finished: bool) -> None:
        content = dict(format=_FORMAT, finished=finished, settings=self.settings)
        content['videos'] = self._digests
        with replacing(self.folder / _RECORD) as partial:
            partial.write_text(json.dumps(content, indent=1))

    def results(self) -> dict[str, Any]:
        return read_results(self.folder)

    @cached_property
    def _digests(self) -> dict[str, str | None]:
        return {f'{data.benchmark}/{data.subset}': data.digest() for data in self.data}

    def _stored(self) -> dict[str, Any]:
        if not (self.folder / _RECORD).is_file():
            raise InputError(f'{self.folder} holds a run with no {_RECORD}. {_WAY_OUT}')
        return read_record(self.folder / _RECORD, _FORMAT, having('settings', 'finished'))

    def _has_output(self) -> bool:
        return any(self.folder.glob('[!.]*.pth' if self.tool == 'train' else RESULTS_FILE))


def settings_of(config: Mapping[str, Any], tool: str) -> dict[str, Any]:
    """Return all of a resolved config that can change a tool's outcome, as JSON would keep it."""
    return {
        key: value
        for key, value in leaves(json.loads(json.dumps(config, default=str)))
        if not _INCIDENTAL.match(key)
        and not (tool == 'train' and key.startswith(('test_', READING)))
    }
