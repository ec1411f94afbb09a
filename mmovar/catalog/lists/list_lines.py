"""Lines that no header explains: a video, perhaps two times or a count of frames, and a label."""

import re
from collections.abc import Iterator
from itertools import islice

from mmovar.catalog.lists.table import HEAD_LINES
from mmovar.catalog.text_file import DELIMITERS, PADDING, TextFile, unquote
from mmovar.video.files import FILE_SUFFIXES
from mmovar.video.source import segment_name

Row = tuple[int | None, str, str]
"""The line's number, the video's name, and the label, which may be empty."""

SUFFIX = rf'\.(?i:{"|".join(suffix[1:] for suffix in FILE_SUFFIXES)})\b'
# A suffix marks the end of a name, which may then hold any separator.
_VIDEO = rf'(?P<file>.*{SUFFIX}(?:#t=[\d.]+,[\d.]+)?["\'”’]?)'
_NO_SUFFIX = r'(?P<file>"[^"]+"|[^\t,;|]+(?=[\t;|]|,\S)|(?:[^\t,;|]*[/\\])?[^\s,;|]+)'
_REST = r'(?P<gap>[\s,;|]+)(?P<rest>[^\s,;|].*)'
_LABEL = r'(?P<rest>"[^"]+" *|[^/\\\t,;|]+)(?P<gap>[\t,;|])'
_FILE_FIRST = re.compile(_VIDEO + _REST).fullmatch
_LABEL_FIRST = re.compile(_LABEL + _VIDEO).fullmatch
_FILE_ALONE = re.compile(f'{_VIDEO}(?:{_REST})?').fullmatch
_WITHOUT_SUFFIX = re.compile(f'{_NO_SUFFIX}(?:{_REST})?')
# What tells an entry with no suffix from a title: among videos, and in a list that has none.
_PATH = r'[^\s,;|]*([^\W\d][/\\]|[/\\.][^\W\d]).*[\s,;|]|\S+\s+\d+\s+\d+$'
_MORE_THAN_WORDS = r'[^\s,;|]*[\d_.]|[^\t,;|]*[/\\]|[^\s,;|]+[\s,;|"]+\d'
_TIME = re.compile(r'\d{1,9}(:[0-5]?\d){0,2}([.,]\d*)?|\.\d+|\d(\.\d+)?[eE][+-]0\d')
_SHORTEST_SEGMENT = 0.015
_TWO_NUMBERS = re.compile(rf'(?<!\S)({_TIME.pattern})\s+({_TIME.pattern})(?!\S)')


def read_lines(file: TextFile) -> Iterator[Row]:
    """Yield the entries. Lines above the first are titles, which may come again further down."""
    head = (line.strip(PADDING) for _, line in islice(file.lines(), HEAD_LINES))
    sure = next(filter(None, map(with_suffix, head)), None)
    # Where a video's label is a number, a line that ends in words is no entry.
    ending = r'(?=.*\d\W*$)' if sure and (sure['rest'] or '').isdigit() else ''
    bare = r'|[^\s,;|]*[/\\]' if sure and not sure['rest'] else ''
    is_entry = re.compile(f'{ending}({_PATH if sure else _MORE_THAN_WORDS}{bare})').match
    titles, counted = dict[str, int](), 0
    advice = 'Start a title with "# ". For a video with no suffix, add the header "file,label".'
    for position, (number, line) in enumerate(file.lines()):
        line, is_first = line.strip(PADDING), position == len(titles)
        if match := with_suffix(line) or (is_entry(line) and _WITHOUT_SUFFIX.fullmatch(line)):
            if is_first and sure and match.re is _WITHOUT_SUFFIX:
                file.warn(f'read {line!r} as a video, though it may be a title. {advice}', number)
            video, label, has_count = parts(file, number, match)
            counted = counted or number * has_count
            yield number, video, label
        elif line not in titles:
            if not is_first or position == HEAD_LINES:
                raise file.error(f'{line!r} names no video file. {advice}', number)
            titles[line] = number
    file.leave_out([(number, line) for line, number in titles.items()], advice)
    if counted:
        advice = 'If the number is part of a name, put that in quotes.'
        file.warn(f'left out the count of frames, since all are read. {advice}', counted)


def with_suffix(line: str) -> re.Match[str] | None:
    """Cut a line at its video's suffix."""
    return _FILE_FIRST(line) or _LABEL_FIRST(line) or _FILE_ALONE(line)


def parts(file: TextFile, number: int, match: re.Match[str]) -> tuple[str, str, bool]:
    """Return a line's video and label, and whether a count of frames stood between them."""
    video, rest, gap = unquote(match['file']), (match['rest'] or '').strip(), match['gap']
    if not rest or rest.isdigit():
        return video, rest, False
    mark = next((mark for mark in gap if mark in DELIMITERS), None)
    cells, skipped = [unquote(cell) for cell in rest.split(mark, 2)], 0
    # Three whole numbers may as well be three classes, or an offset, a count and a class.
    if cells[2:] and all(map(_TIME.fullmatch, cells[:2])) and not ''.join(cells).isdigit():
        video, skipped = segment(file, number, video, cells[:2], gap), 2
    elif cells[1:] and cells[0].isdigit() and match.re is _WITHOUT_SUFFIX:
        skipped = 1
    label = rest.split(mark, skipped)[-1].strip()
    # A comma before a blank and a letter is prose, as in SSv2's names.
    prose = label if gap == ', ' else re.sub(r', (?=\D)', '', label)
    if unquote(label) == label and (mark in prose if mark else _TWO_NUMBERS.search(label)):
        advice = 'Title columns as "file,start,end,label", give --columns, or put a name in quotes.'
        raise file.error(f'{rest!r} is more than one label. {advice}', number)
    return video, unquote(label), skipped == 1


def segment(file: TextFile, number: int | None, video: str, times: list[str], gap: str) -> str:
    """Return the name of a stretch of a video, from its start and end as they were typed."""
    seconds = []
    for text in times:
        if not _TIME.fullmatch(text):
            raise file.error(f'{text!r} is not a time. Write seconds, or hh:mm:ss.', number)
        if ';' not in gap and re.fullmatch(r'[1-9]\d{0,2},\d{3}', text):
            readings = f'{text.replace(",", ".")} or {text.replace(",", "")}'
            raise file.error(f'{text!r} may be {readings} seconds. Write one of these.', number)
        places = enumerate(reversed(text.replace(',', '.').split(':')))
        seconds.append(round(sum(float(part) * 60**place for place, part in places), 6))
    if seconds[1] <= seconds[0]:
        raise file.error(f'the end, {times[1]}, is not after the start, {times[0]}.', number)
    if seconds[1] < 1 and seconds[1] - seconds[0] < _SHORTEST_SEGMENT:
        cause = f"{times[0]} to {times[1]} is no frame long, so these may be a spreadsheet's days."
        raise file.error(f'{cause} Format the times as hh:mm:ss, or multiply by 86400.', number)
    return segment_name(video, *seconds)
