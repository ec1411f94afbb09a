"""Which videos belong together, and so must stay on one side of a split."""

import re
from collections.abc import Sequence
from pathlib import Path

from mmovar.catalog.limits import MAX_LIST_BYTES
from mmovar.catalog.text_file import TextFile
from mmovar.errors import InputError
from mmovar.video.segments import split_segment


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
        groups: A table of videos and their groups, whose paths start from its own folder.
    """
    if group and groups:
        raise InputError('Give --group or --groups, not both.')
    videos = [split_segment(file)[0] for file in files]
    if groups:
        return _from_table(videos, TextFile(groups, 'file of groups', MAX_LIST_BYTES))
    paths = [below(Path(root).expanduser(), video) for video in videos]
    return _from_expression(paths, group) if group else paths


def below(root: Path, file: str) -> str:
    """Return a path as it starts from the root, or whole if it lies elsewhere."""
    path = Path(file)
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _from_expression(paths: list[str], pattern: str) -> list[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f'The group {pattern!r} is not a regular expression: {error}.') from error
    keys = []
    for path in paths:
        match = expression.search(path)
        if not (key := match and match[min(1, expression.groups)]):
            raise InputError(f'The group {pattern!r} is not found in {path}. Widen it.')
        keys.append(key)
    return keys


def _from_table(videos: list[str], file: TextFile) -> list[str]:
    header = file.find_header(lambda header: True)
    if header is None:
        raise file.error('it needs a header, such as "video,group".')
    known = {(file.path.parent / row[0]).resolve(): row[1] for _, row in file.rows(header)}
    for video in videos:
        if not known.get(Path(video).resolve()):
            raise file.error(f"it gives no group for {video}. Paths start from the file's folder.")
    return [known[Path(video).resolve()] for video in videos]
