"""Which videos belong together, and so must stay on one side of a split."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from mmovar.catalog.limits import MAX_LIST_BYTES
from mmovar.catalog.lists.folders import without_suffix
from mmovar.catalog.lists.list_formats import read_pairs
from mmovar.catalog.names import some
from mmovar.catalog.text_file import TextFile, whole_number
from mmovar.errors import InputError
from mmovar.video.source import split_segment

_TITLES = ('group(id|name)?', '(source|person|subject|actor|session)(id|name|video)?')


def video_groups(
    files: Sequence[str],
    root: str | Path,
    group: str | None = None,
    groups: str | Path | None = None,
) -> list[str]:
    """Return each video's group: by default the video itself. Its segments always share one.

    Args:
        files: The videos, as ``find_labelled_videos(root)`` names them.
        root: The folder of the data.
        group: A regular expression, searched in each path below the root. The match, or its first
            captured group, names the group.
        groups: A table of videos and their groups, whose paths start from its own folder,
            or if none of the videos is found so, from the root.
    """
    if group and groups:
        raise InputError('Give --group or --groups, not both.')
    root, videos = Path(root).expanduser(), [split_segment(file)[0] for file in files]
    if groups:
        return _from_table(videos, root, TextFile(groups, 'file of groups', MAX_LIST_BYTES))
    paths = [below(root, video) for video in videos]
    return _from_expression(paths, group) if group else paths


def below(root: Path, file: str) -> str:
    """Return a path as it starts from the root, or whole if it lies elsewhere."""
    path = Path(file)
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _from_expression(paths: list[str], pattern: str) -> list[str]:
    try:
        expression = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f'The group {pattern!r} is not a regular expression: {error}.') from error
    keys = []
    for path in paths:
        match = expression.search(path)
        if not (key := match and match[min(1, expression.groups)]):
            raise InputError(f'The group {pattern!r} is not found in {path}. Widen it.')
        keys.append(key)
    return keys


def _from_table(videos: list[str], root: Path, file: TextFile) -> list[str]:
    rows = list(read_pairs(file, 'group', _TITLES, may_guess=True).rows)
    real = cache(os.path.realpath)
    places, spellings = [_place(video, real) for video in videos], dict[int | str, str]()
    for folder in (file.path.parent, root):
        known: dict[str, str] = {}
        for line, video, group in rows:
            place = _place(os.path.join(folder, split_segment(video)[0]), real)  # noqa: PTH118
            if not group:
                raise file.error(f'{video!r} has no group. Write a row as "a.mp4,anna".', line)
            # Two spellings of one person would put that person on both sides.
            group = spellings.setdefault(_key(group), group)
            if (other := known.setdefault(place, group)) != group:
                raise file.error(f'{video!r} is in both {other!r} and {group!r}. Keep one.', line)
        found = [known.get(place) or known.get(without_suffix(place), '') for place in places]
        if any(found):
            break
    if lacking := [video for video, group in zip(videos, found, strict=True) if not group]:
        raise file.error(
            f"it gives no group for {some(lacking)}. Add rows, with paths from the file's folder."
        )
    return found


def _key(group: str) -> int | str:
    """Punctuation counts, unlike in a class's name: it may be all that tells two titles apart."""
    text = ' '.join(unicodedata.normalize('NFKC', group).casefold().split()).rstrip('.')
    return text if (number := whole_number(text)) is None else number


def _place(video: str, real: Callable[[str], str]) -> str:
    """Spell a path in one way. The video itself may be a link, to a file that others share."""
    folder, name = os.path.split(os.path.normpath(video.replace('\\', '/')))
    return f'{real(folder)}/{unicodedata.normalize("NFC", name)}'
