"""The text of lists and label files: as plain as will be read back the same."""

import re
from collections.abc import Sequence

from mmovar.catalog.lists.label_file import is_title
from mmovar.catalog.lists.labels import name_with_numbers, several_classes
from mmovar.catalog.lists.list_lines import with_suffix
from mmovar.catalog.text_file import whole_number
from mmovar.errors import InputError
from mmovar.video.source import split_segment

_UNWRITABLE_FILE = re.compile(r'^\s|\s$|^\ufeff|[\n\r\ud800-\udfff]')
_UNWRITABLE_NAME = re.compile(r'^\s*$|[\t\n\r\ud800-\udfff]')


def format_label_file(names: Sequence[str]) -> str:
    """Return one name a line, or a table if that could be misread."""
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.strip().casefold(), name)) != name:
            raise InputError(f'The classes {other!r} and {name!r} are too alike. Rename one.')
    is_plain = (re.fullmatch(r'[^\W\d]\w*([ -][^\W\d]\w*)*', name) for name in names)
    if all(is_plain) and not any(map(is_title, names[:3])):
        return ''.join(f'{name}\n' for name in names)
    return 'id\tname\n' + ''.join(f'{i}\t{_cell(name)}\n' for i, name in enumerate(names))


def format_video_list(rows: Sequence[tuple[str, str]]) -> str:
    """Return pairs of video and class name, with a header and times only if they need them.

    Unlike numbers, names keep their meaning when the label file is reordered.
    """
    has_segments = any(split_segment(video)[1] for video, _ in rows)
    lines = []
    for video, name in rows:
        path, times = split_segment(video)
        span = video.rpartition('#t=')[2].split(',') if times else ['', '']
        lines.append([_cell(path, _UNWRITABLE_FILE), *span * has_segments, _cell(name)])
    names = list({name for _, name in rows})
    is_doubtful = several_classes(names) or name_with_numbers(names)
    if has_segments or is_doubtful or not all(_is_plain(*row) for row in rows):
        lines.insert(0, ['file', *['start', 'end'] * has_segments, 'class_name'])
    return ''.join('\t'.join(cells) + '\n' for cells in lines)


def _is_plain(video: str, name: str) -> bool:
    match = with_suffix(f'{video}\t{name}')
    is_whole = match is not None and (match['file'], match['rest']) == (video, name)
    return is_whole and whole_number(name) is None


def _cell(text: str, unwritable: re.Pattern[str] = _UNWRITABLE_NAME) -> str:
    """Put a text in quotes if it could be misread without."""
    if unwritable.search(text):
        raise InputError(
            f"{text!r} can't stand in a list. Rename it, in UTF-8 and with no line break, tab or "
            'outer blank.'
        )
    if re.search(r'^[\s#,;|\'“‘]|[\s,;|\']$|["\t]', text):
        return '"' + text.replace('"', '""') + '"'
    return text
