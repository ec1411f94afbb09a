"""Recordings, with the intervals in which each label happens. All other time is background."""

import math
import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog import read_video_list
from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.catalog.lists.folders import locate
from mmovar.catalog.lists.groups import video_groups
from mmovar.catalog.names import NameIndex
from mmovar.errors import InputError
from mmovar.tasks.look_alikes import joined_groups
from mmovar.tasks.results import Event
from mmovar.video import VideoError, find_videos, probe
from mmovar.video.files import StrPath
from mmovar.video.source import Source, split_segment

FOLDS = 5


class Recording(NamedTuple):
    """A video and its true events.

    Attributes:
        group: Recordings of one group are never held out or resampled apart.
        cuts: The times at which it counts as another group, if there are too few otherwise.
    """

    source: Source
    events: list[Event]
    group: str
    cuts: Sequence[float] = ()

    def group_at(self, time: float) -> tuple[str, int]:
        return self.group, bisect(self.cuts, time)


class Recordings(NamedTuple):
    each: list[Recording]
    classes: tuple[str, ...]


def read_recordings(
    data: StrPath | Recordings,
    events: StrPath | None = None,
    *,
    root: StrPath | None = None,
    classes: ClassSource | None = None,
    first_label: int | None = None,
    columns: str | None = None,
    fps: float | None = None,
    group: str | None = None,
    groups: str | Path | None = None,
) -> Recordings:
    """Read a folder of recordings, or one, and the list of their ``events``.

    The settings are the flags of ``evaluate``. Labels that ``classes`` lacks are background.
    """
    if isinstance(data, Recordings):
        return data
    assert events is not None
    path, listing = Path(data).expanduser(), Path(events).expanduser()
    videos = list(map(str, find_videos(path) if path.is_dir() else [path]))
    folder = path if path.is_dir() else path.parent
    if not videos or not path.exists():
        raise InputError(f'{path} holds no recordings. Give their folder, or one video.')
    start = Path(root or folder)
    reading = dict(columns=columns, root=start, overlaps=True)
    listed = read_video_list(listing, classes, first_label, **reading)  # type: ignore[arg-type]
    # A timeline's table names its videos from its own folder, as other lists do.
    first = split_segment(listed.files[0])[0]
    if not (root or (start / first).exists()) and (listing.parent / first).exists():
        start = listing.parent
    wanted = listed.classes if classes is None else read_classes(classes).names
    index, own = NameIndex(wanted), {os.path.realpath(video): video for video in videos}
    found: dict[str, list[Event]] = defaultdict(list)
    length_of = cache(_length_of)
    for name, number in zip(locate(start, listed.files), listed.labels, strict=True):
        file, span = split_segment(name)
        if not Path(file).exists():
            raise InputError(
                f'{listing} names {file}, which is not there. Mend or remove its rows.'
            )
        video, label = own.get(os.path.realpath(file)), index.find(listed.classes[number])
        if video is not None and label is not None:
            found[video].append(_event(video, length_of(video, fps), span, wanted[label], listing))
    if not found:
        raise InputError(f'{listing} has no event in {path}. Give the recordings that it is of.')
    given = video_groups(videos, folder, group, groups)
    members = joined_groups(videos, [0] * len(videos), given, by_looks=False)
    each = [
        Recording(Source(video, fps).timed(), _distinct(found[video]), member)
        for video, member in zip(videos, members, strict=True)
    ]
    if not (group or groups) and len({it.group for it in each if it.events}) < FOLDS:
        each = [it._replace(cuts=list(_between(it.events))) for it in each]
    return Recordings(each, tuple(labels_in(each, wanted)))


def labels_in(recordings: Sequence[Recording], classes: Sequence[str]) -> list[str]:
    present = {event.label for recording in recordings for event in recording.events}
    return [name for name in classes if name in present]


def _length_of(video: str, fps: float | None) -> float:
    try:
        return probe(Source(video, fps)).duration or math.inf
    except VideoError:  # Whatever needs it will say so.
        return math.inf


def _event(
    video: str, length: float, span: tuple[float, float] | None, label: str, listing: Path
) -> Event:
    if span is None:
        raise InputError(
            f'{listing}: a row of {video} has no start and end. Give both, in seconds.'
        )
    start, end = span
    if start >= length:
        raise InputError(
            f'{listing}: an event starts at {start:g}, but {video} ends at {length:.2f}. Give '
            'times in seconds.'
        )
    return Event(label=label, start=start, end=min(end, length), score=1, video=video)


def _distinct(events: list[Event]) -> list[Event]:
    return sorted(set(events), key=lambda event: (event.start, event.end, event.label))


def _between(events: list[Event]) -> Iterator[float]:
    """Yield the middle of each pause between sorted events."""
    for end, following in zip(accumulate((it.end for it in events), max), events[1:], strict=False):
        if end < following.start:
            yield (end + following.start) / 2
