"""Find the videos that must stay on one side of a split though nobody said so."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial.distance import pdist
from sklearn.neighbors import NearestNeighbors

from mmovar.encoding.streams import map_ahead
from mmovar.store.cache import Arrays, Cache
from mmovar.video import VideoError
from mmovar.video.reading import read_sample
from mmovar.video.sampling import sample_indices
from mmovar.video.source import Source, split_segment

NEARNESS = 0.1
"""Of the usual distance between two videos' colours. See benchmarks/look_alikes.py."""
# Encoding a video again can shift its colours' histogram, but hardly its thumbnails.
_COPY_NEARNESS = 0.01
_SHORTEST_NAME = 4
_FRAMES, _SIDE, _LEVELS, _CELLS, _NEIGHBOURS = 3, 48, 8, 8, 10


def joined_groups(
    files: Sequence[str], labels: Sequence[Hashable], groups: Sequence[str], by_looks: bool
) -> list[str]:
    """Join the groups that share a copy, and with ``by_looks``, those that seem of one recording.

    Those have names that begin alike, or nearly the same picture. One camera may have filmed
    everything, so such signs never gather more than half of a class, unless they show its copies.
    """
    sets, sizes = DisjointSet(groups), Counter(labels)
    first: dict[Hashable, str] = {}
    for file, group in zip(files, groups, strict=True):
        sets.merge(group, first.setdefault(Source(file).content() or (file,), group))
    held: dict[str, Counter[Hashable]] = {sets[group]: Counter() for group in groups}
    for label, group in zip(labels, groups, strict=True):
        held[sets[group]][label] += 1
    for rows, are_copies in _alike(files) if by_looks else ():
        one, *others = roots = {sets[groups[row]] for row in rows}
        together = sum((held[root] for root in roots), Counter[Hashable]())
        is_small = all(count <= max(sizes[n] / 2, 1) for n, count in together.items())
        if others and (is_small or (are_copies and len(together) == 1)):
            for other in others:
                sets.merge(one, other)
            held[sets[one]] = together
    names = {group: min(members) for members in sets.subsets() for group in members}
    return [names[group] for group in groups]


def _alike(files: Sequence[str]) -> Iterator[tuple[list[int], bool]]:
    """Yield sets of rows, and whether they are copies. The order of the files plays no part."""
    key = f'looks {_FRAMES} {_SIDE} {_LEVELS} {_CELLS}'
    cache = Cache.find(key, np.ones(1), "videos' looks")
    rows = sorted(range(len(files)), key=files.__getitem__)
    found = map_ahead(lambda row: _looks(Source(files[row]), cache), rows, _NEIGHBOURS)
    looks = {row: each for row, each in zip(rows, found, strict=True) if each}
    yield from zip(_near(looks, 'thumbnails', _COPY_NEARNESS), repeat(True))
    yield from zip(chain(_named_alike(files), _near(looks, 'colours', NEARNESS)), repeat(False))


def _named_alike(files: Sequence[str]) -> Iterator[list[int]]:
    """Yield the rows whose names have the same first words, the longest such beginnings first."""
    sharing = defaultdict(list)
    for row, file in enumerate(files):
        name = Path(split_segment(file)[0]).stem.casefold()
        for gap in re.finditer(r'[\W_]+', name):
            if gap.start() >= _SHORTEST_NAME:
                sharing[name[: gap.start()]].append(row)
    for beginning in sorted(sharing, key=lambda each: (-len(each), each)):
        yield sharing[beginning]


def _near(looks: dict[int, Arrays], kind: str, nearness: float) -> Iterator[list[int]]:
    """Yield pairs of rows, the most alike first."""
    if len(rows := list(looks)) > 1:
        table = np.stack([each[kind] for each in looks.values()])
        search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(rows) - 1), metric='cosine')
        distances, nearest = search.fit(table).kneighbors()
        usual = np.mean(pdist(table[:: len(table) // 500 + 1], 'cosine'))
        for at in np.argsort(distances.round(6), axis=None, kind='stable'):
            if distances.flat[at] <= nearness * usual:
                yield [rows[at // nearest.shape[1]], rows[nearest.flat[at]]]


def _looks(source: Source, cache: Cache) -> Arrays:
    """Return a few frames' thumbnails, and their histogram's root, whose cosines are overlaps."""
    if stored := cache.read(name := source.identity()):
        return stored
    try:
        sample = read_sample(source, lambda total, fps: sample_indices(total, _FRAMES)[0], _SIDE)
    except VideoError:  # Whatever needs it will say so.
        return {}
    strip = np.vstack([*sample.frames])
    counts = cv2.calcHist([strip], [0, 1, 2], None, [_LEVELS] * 3, [0, 256] * 3)
    small = cv2.resize(strip, (_CELLS, _FRAMES * _CELLS), interpolation=cv2.INTER_AREA)
    looks = dict(colours=np.sqrt(counts.ravel()), thumbnails=small.ravel() - np.float32(127.5))
    cache.write(name, looks)
    return looks
