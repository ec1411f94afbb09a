"""Narrow a search by folder, and by the time of recording. It needs no PyTorch."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from mmovar.errors import InputError
from mmovar.store.atomic import write_whole
from mmovar.store.index_table import EVERYWHERE, FrameTable, Spans
from mmovar.store.records import read_record
from mmovar.video import VideoError
from mmovar.video.decoder import open_decoder
from mmovar.video.files import StrPath
from mmovar.video.source import Source

FILE, FORMAT = 'times.json', 1
Time = datetime | str | None
_IN_A_NAME = re.compile(r'(?<!\d)(20\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)')
_FIRST_YEAR = 2000


def recorded(video: str, length: float) -> float:
    """Return when a recording starts, in seconds since 1970.

    A copy may lose its time of change, and a conversion its header, so the name is asked first.
    """
    source, stated = Source(video), ''
    if not source.is_stills:
        with open_decoder(source) as decoder:
            stated = decoder.container.metadata.get('creation_time', '')
    for match in _IN_A_NAME.finditer('/'.join(Path(video).parts[-4:])):
        with suppress(ValueError):
            return datetime(*map(int, match.groups())).timestamp()  # type: ignore[arg-type]
    with suppress(InputError):
        if (start := _seconds(stated, 0)) > datetime(_FIRST_YEAR, 1, 2).timestamp():
            return start
    return source.stamp()[1] / 1e9 - length


def times_of(table: FrameTable, folder: Path) -> dict[int, tuple[float, float]]:
    """Return each video's start and length, which the index's folder remembers."""
    videos = table.videos()
    known: dict[int, tuple[float, float]] = {}
    with suppress(InputError, OSError):  # Then it is made again.
        known = read_record(
            folder / FILE, FORMAT, lambda it: {int(key): each for key, each in it['videos'].items()}
        )
    times = {key: known[key] for key in videos if key in known}
    for key, length in table.lengths(videos.keys() - known.keys()).items():
        with suppress(VideoError):
            times[key] = recorded(videos[key], length), length
    if times != known:
        with suppress(InputError):  # It may be mounted for reading only.
            write_whole(folder / FILE, json.dumps(dict(format=FORMAT, videos=times)))
    return times


def spans_of(
    table: FrameTable,
    folder: Path,
    period: float,
    within: StrPath | Sequence[StrPath],
    after: Time,
    before: Time,
) -> Spans:
    """Return the positions to search in each video."""
    first, last = _seconds(after, -math.inf), _seconds(before, math.inf)
    if first >= last:
        raise InputError(f'{after} is not earlier than {before}. A date alone is its midnight.')
    videos = table.videos()
    places = [within] if isinstance(within, str | os.PathLike) else within
    keys = {key for place in places for key in _below(place, videos)} if places else set(videos)
    if not (after or before):
        return dict.fromkeys(keys, EVERYWHERE)
    spans = {}
    for key, (start, length) in times_of(table, folder).items():
        if key in keys and start < last and first < start + length:
            low = math.floor(max(first - start, 0) / period)
            is_cut = last < start + length
            high = math.ceil((last - start) / period) if is_cut else EVERYWHERE[1]
            spans[key] = min(low, EVERYWHERE[1]), min(high, EVERYWHERE[1])
    return spans


def _below(place: StrPath, videos: Mapping[int, str]) -> list[int]:
    path = Path(place).expanduser()
    ways = os.path.abspath(path), os.path.realpath(path)  # noqa: PTH100  Links keep their names.
    starts = tuple(f'{way.rstrip(os.sep)}{os.sep}' for way in ways)
    if not (
        keys := [key for key, video in videos.items() if f'{video}{os.sep}'.startswith(starts)]
    ):
        example = f' It has {next(iter(videos.values()))}, for one.' if videos else ''
        raise InputError(f'The index has no video in {place}.{example}')
    return keys


def _seconds(time: Time, otherwise: float) -> float:
    """A time without a zone is this machine's."""
    if not time:
        return otherwise
    try:
        exact = (
            time
            if isinstance(time, datetime)
            else datetime.fromisoformat(re.sub('Z$', '+00:00', str(time).strip()))
        )
        return exact.timestamp()
    except (ValueError, OverflowError) as error:
        raise InputError(
            f'{time!r} is no time. Write 2026-05-01, or "2026-05-01 08:30".'
        ) from error
