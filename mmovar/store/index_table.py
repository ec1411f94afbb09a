"""The index's rows in LanceDB, one for each frame. It needs no PyTorch.

A video's rows are added in one transaction, so it is there whole or not at all. Each video has a
row at position 0, which ends at 0 and is no frame if the picture starts late.
"""

import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

# Partitioning would print pages of advice on its clustering, which users can't act on.
os.environ.setdefault('LANCEDB_LOG', 'error')

import lancedb
import numpy as np
import pyarrow as pa
from filelock import FileLock
from lancedb.index import BTree, IvfRq

from mmovar.errors import StorageError
from mmovar.store.atomic import PARTIAL_PREFIX

# Below this, comparing every frame is quick enough.
FEWEST_TO_PARTITION = 50_000
_TABLE, _PARTITIONS, _KEYS = 'frames', 'vector_idx', 'key_idx'
_CACHE_BYTES = 256 * 2**20
# Words lie far from all frames, so their best are spread over many partitions. Two bits a channel
# make those quick to scan, and three times the wanted frames are then scored exactly.
_LEAST_PROBES, _PROBED_SHARE, _BITS, _CANDIDATES_PER_FRAME = 16, 0.05, 2, 3
# Joining files writes the whole table anew, which only a small one can afford often.
_MOST_SMALL_FILES, _FEW_FILES = 200, 16
# A search in another process may still be reading what a change replaced.
_GRACE = timedelta(minutes=10)
_SAMPLE = 2000
Spans = Mapping[int, tuple[int, int]]
"""By a video's key, its first position and the one after its last."""
EVERYWHERE = 0, 2**31 - 1


class Rows(NamedTuple):
    """Frames of one video: their numbers, the seconds at which their moments end, and vectors.

    In an index of regions, a frame has a row for each, with its box.
    """

    positions: np.ndarray
    ends: np.ndarray
    vectors: np.ndarray
    boxes: np.ndarray | None = None


class Match(NamedTuple):
    """A frame, with its cosine to a query."""

    score: float
    key: int
    position: int
    end: float


class FrameTable:
    """The frames of the index in ``folder``. A video goes by a ``key`` of 63 bits."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._table: lancedb.table.Table | None = None
        self._sample: tuple[int, np.ndarray, np.ndarray] | None = None

    def videos(self, keys: Collection[int] | None = None) -> dict[int, str]:
        """Return the path of each video, or of those with these keys."""
        where = 'position = 0' if keys is None else f'position = 0 AND {_among(keys)}'
        with self._opened() as table:
            if table is None:
                return {}
            rows = table.search().where(where).select(['key', 'path']).limit(None).to_arrow()
        return {row['key']: os.fsdecode(row['path']) for row in rows.to_pylist()}

    def lengths(self, keys: Collection[int]) -> dict[int, float]:
        """Return those videos' seconds, which many a recorder's file doesn't state."""
        with self._opened() as table:
            if table is None or not keys:
                return {}
            rows = table.search().where(_among(keys)).select(['key', 'end']).limit(None).to_arrow()
        ends = rows.group_by('key').aggregate([('end', 'max')])
        return dict(zip(ends['key'].to_pylist(), ends['end_max'].to_pylist(), strict=True))

    def __len__(self) -> int:
        with self._opened() as table:
            return 0 if table is None else table.count_rows()

    def add(self, key: int, path: str, batches: Iterable[Rows]) -> None:
        """Add a video. Its rows wait on disk, so that others can write while it is encoded."""
        with tempfile.TemporaryFile(dir=self._folder) as spool:
            tables = (_as_batch(key, path, rows) for rows in batches)
            first = next(tables)
            with pa.ipc.new_stream(spool, first.schema) as writer:
                writer.write(first)
                for batch in tables:
                    writer.write(batch)
            spool.seek(0)
            with self._writing(), self._opened(first.schema) as table:
                assert table is not None
                table.add(pa.ipc.open_stream(spool))
                if _files_of(table) > _MOST_SMALL_FILES:
                    table.optimize(cleanup_older_than=_GRACE)

    def remove(self, keys: Collection[int]) -> None:
        with self._writing(), self._opened() as table:
            if keys and table is not None:
                rows = table.count_rows()
                table.delete(_among(keys))
                if 2 * table.count_rows() < rows:
                    table.optimize(cleanup_older_than=_GRACE)

    def tidy(self, fewest_to_partition: int = FEWEST_TO_PARTITION) -> None:
        """Drop replaced files, and partition the vectors anew when most of them are new."""
        with self._writing(), self._opened() as table:
            if table is None:
                return
            rows, mark = table.count_rows(), self._folder / 'partitioned'
            then = int(mark.read_text() or 0) if mark.exists() else 0
            packs_into_bytes = table.schema.field('vector').type.list_size % 8 == 0
            is_due = packs_into_bytes and rows >= max(fewest_to_partition, 2 * then)
            files = _files_of(table)
            if is_due or files == 1 or (files > _FEW_FILES and rows < FEWEST_TO_PARTITION):
                table.optimize(cleanup_older_than=_GRACE)
            if is_due:
                settings = IvfRq('dot', _partitions(rows), _BITS, max_iterations=10, sample_rate=64)
                table.create_index('vector', config=settings, name=_PARTITIONS)
                table.create_index('key', config=BTree(), name=_KEYS)
                mark.write_text(str(rows))

    def nearest(
        self, query: np.ndarray, count: int, spans: Spans | None = None, but: Collection[int] = ()
    ) -> tuple[list[Match], dict[int, str]]:
        """Return the best frames for a unit vector and their videos' paths, best first.

        Only the ``spans`` are searched, if there are any, and no video whose key is in ``but``.
        """
        with self._opened() as table:
            if table is None or spans == {}:
                return [], {}
            conditions = [
                *([_within(spans)] if spans else ()),
                *([f'NOT {_among(but)}'] if but else ()),
            ]
            where = ' AND '.join(conditions)
            probes = max(_LEAST_PROBES, round(_PROBED_SHARE * _partitions(table.count_rows())))
            search: Any = table.search(query.astype(np.float32))
            search = search.distance_type('dot').limit(count).refine_factor(_CANDIDATES_PER_FRAME)
            search = search.nprobes(probes)
            if where:  # It then goes on to further partitions until it has enough.
                search = search.where(where, prefilter=True).maximum_nprobes(0)
            # The partitions nearest to the words may hold next to none of a few videos' frames.
            if spans and table.count_rows(where) < FEWEST_TO_PARTITION:
                search = search.bypass_vector_index()
            rows = search.select(['key', 'path', 'position', 'end', '_distance']).to_list()
        matches = [Match(1 - r['_distance'], r['key'], r['position'], r['end']) for r in rows]
        return matches, {row['key']: os.fsdecode(row['path']) for row in rows}

    def frames_of(self, spans: Spans) -> Iterator[tuple[int, Rows]]:
        """Yield each video's frames in order: vectors ``[N, R, D]``, and boxes ``[N, R, 4]``."""
        with self._opened() as table:
            if table is None:
                return
            columns = [name for name in table.schema.names if name != 'path']
            where = f'{_among(spans)} AND {_within(spans)}'
            found = table.search().where(where).select(columns).limit(None).to_arrow()
        owners, positions, ends = (found[name].to_numpy() for name in ('key', 'position', 'end'))
        vectors = _matrix(found['vector'])
        boxes = _matrix(found['box']) if 'box' in columns else None
        for key in np.unique(owners[ends > 0]).tolist():
            flat = np.flatnonzero((owners == key) & (ends > 0))
            flat = flat[np.argsort(positions[flat], kind='stable')]
            rows = flat.reshape(len(np.unique(positions[flat])), -1)
            own = None if boxes is None else boxes[rows]
            yield key, Rows(positions[rows[:, 0]], ends[rows[:, 0]], vectors[rows], own)

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the keys and the vectors of frames from all over the index."""
        with self._opened() as table:
            if table is None or not (count := table.count_rows()):
                return np.empty(0), np.empty((0, 0))
            if not self._sample or self._sample[0] != table.version:
                offsets = np.random.default_rng(0).choice(count, min(count, _SAMPLE), replace=False)
                rows = (
                    table.take_offsets(sorted(offsets.tolist()))
                    .select(['key', 'vector'])
                    .to_arrow()
                )
                vectors = _matrix(rows['vector'])
                is_frame = vectors.any(axis=1)
                self._sample = table.version, rows['key'].to_numpy()[is_frame], vectors[is_frame]
        return self._sample[1:]

    def check_disk(self) -> None:
        """LanceDB commits with a hard link, and without one says only that it isn't permitted."""
        place = next(each for each in (self._folder, *self._folder.parents) if each.is_dir())
        with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=place) as folder:
            (file := Path(folder, 'file')).touch()
            try:
                os.link(file, file.with_name('link'))
            except OSError as error:
                raise StorageError(
                    f"The index in {self._folder} can't be written: its disk has no hard links, "
                    'as with exFAT and some network shares. Keep the index on another disk, '
                    'where you can copy one that exists. The videos can stay.'
                ) from error

    def _writing(self) -> FileLock:
        self.check_disk()
        return FileLock(self._folder / 'locks' / 'writing')

    @contextmanager
    def _opened(self, schema: pa.Schema | None = None) -> Iterator['lancedb.table.Table | None']:
        """Yield the table as it is now. Without a ``schema`` to make it by, there may be none."""
        try:
            exists = (self._folder / f'{_TABLE}.lance').exists()
            if self._table is None and (exists or schema is not None):
                database = lancedb.connect(
                    self._folder,
                    read_consistency_interval=timedelta(0),
                    session=lancedb.Session(_CACHE_BYTES, _CACHE_BYTES // 4),
                )
                if schema is not None:
                    self._table = database.create_table(_TABLE, schema=schema, exist_ok=True)
                elif any(self._folder.glob(f'{_TABLE}.lance/_versions/*.manifest')):
                    self._table = database.open_table(_TABLE)
            yield self._table
        except (RuntimeError, ValueError, OSError) as error:
            raise StorageError(
                f"The index in {self._folder} can't be used: {error}. If the disk is full, make "
                'room. If the index is damaged, remove it and index again.'
            ) from error


def _files_of(table: 'lancedb.table.Table') -> int:
    statistics: Any = table.stats()
    return statistics['fragment_stats']['num_fragments']


def _partitions(rows: int) -> int:
    return round(math.sqrt(rows))


def _among(keys: Collection[int]) -> str:
    return f'key IN ({", ".join(f"{key:d}" for key in keys)})'


def _within(spans: Spans) -> str:
    alike = defaultdict(list)
    for key, span in spans.items():
        alike[span].append(key)
    each = (
        _among(keys)
        + f' AND position >= {span[0]:d} AND position < {span[1]:d}' * (span != EVERYWHERE)
        for span, keys in alike.items()
    )
    return f'({" OR ".join(each)})'


def _matrix(column: pa.ChunkedArray) -> np.ndarray:
    return (
        column.combine_chunks().flatten().to_numpy().reshape(len(column), -1)
        if len(column)
        else np.empty((0, 0))
    )


def _as_batch(key: int, path: str, rows: Rows) -> pa.RecordBatch:
    count, width = rows.vectors.shape
    boxes = {} if rows.boxes is None else dict(box=pa.array(rows.boxes.round(4).tolist()))
    return pa.record_batch(
        dict(
            key=np.full(count, key, np.int64),
            path=pa.array([os.fsencode(path)] * count),  # A file's name needn't be text.
            position=rows.positions.astype(np.int32),
            end=rows.ends.astype(np.float64),
            # In half precision, LanceDB partitions three times more slowly.
            vector=pa.FixedSizeListArray.from_arrays(rows.vectors.astype('f4').ravel(), width),
            **boxes,
        )
    )
