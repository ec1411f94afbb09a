"""Finding videos on disk."""

import mimetypes
import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from mmovar.errors import InputError
from mmovar.video.errors import VideoWarning
from mmovar.video.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, StrPath
from mmovar.video.folders import picture_series

_FEWEST_FRAMES = 2
# Where videos are files, a few numbered pictures are more likely to be about them.
_FEWEST_FRAMES_AMONG_FILES = 8
_DOCUMENTS = ('.htm', '.html', '.pdf')
_ILLUSTRATIONS = re.compile(r'(?i)_*(figure|plot|poster|preview|report|thumb|thumbnail)s?')
_SYSTEMS_OWN = re.compile(
    r'(?i)\..*|@\w*(eaDir|Recycle|thumb)|#(recycle|snapshot)|\$RECYCLE\.BIN|__MACOSX|lost\+found'
    r'|System Volume Information'
)
_OF_A_REPORT = {'index.html', 'clips'}
_NO_VIDEOS = (
    '.ckpt', '.db', '.docx', '.flac', '.json', '.log', '.mp3', '.npy', '.npz', '.ods', '.onnx',
    '.pdf', '.pkl', '.pth', '.safetensors', '.srt', '.wav', '.xls', '.xlsx', '.xml', '.yaml',
)  # fmt: skip
_SMALLEST_VIDEO = 10_000


class _Found(NamedTuple):
    """Video files, and likely folders of frames, each with its length and its first picture.

    ``reports`` are folders that seem to illustrate something, and ``unknown`` files may be videos.
    """

    files: list[Path]
    folders: list[tuple[Path, int, str]]
    reports: list[Path]
    unknown: list[Path]


def videos_at(name: StrPath) -> list[str]:
    """Return the videos in a folder, which must have some, or else the name as it is."""
    found = find_videos(name) if os.path.isdir(name) else [name]  # noqa: PTH112  Path('') is one.
    if not found:
        raise InputError(f'{name} holds no videos, such as .mp4 files. Name another folder.')
    return [os.fspath(video) for video in found]


def find_videos(folder: StrPath) -> list[Path]:
    """List the video files and folders of frames at any depth, sorted.

    Hidden ones, and a system's thumbnails and bins, are left out. Links are followed, since data
    sets are often assembled from them.
    """
    files, folders, doubtful, unknown = _find_under(Path(folder), frozenset())
    stems, videos = {file.stem for file in files}, list(files)
    for path, length, first in folders:
        is_derived = not stems.isdisjoint((path.name, path.stem, Path(first).stem))
        is_short = files and length < _FEWEST_FRAMES_AMONG_FILES
        (doubtful if is_derived or is_short else videos).append(path)
    if doubtful:
        warnings.warn(
            f'{folder}: passing over {len(doubtful):,} folder(s), such as {min(doubtful)}, that '
            f'have under {_FEWEST_FRAMES_AMONG_FILES} pictures, hold or are named after a video '
            'file, or look like a report. To use them as videos, name them in a list.',
            VideoWarning,
            stacklevel=2,
        )
    if unknown:
        warnings.warn(
            f'{folder}: passing over {len(unknown):,} file(s) of an unknown kind, such as '
            f'{min(unknown)}. If they are videos, name them, or end their names in .mp4.',
            VideoWarning,
            stacklevel=2,
        )
    return sorted(videos)


def _find_under(folder: Path, ancestors: frozenset[str]) -> _Found:
    found, real_folder = _Found([], [], [], []), os.path.realpath(folder)
    if real_folder in ancestors:
        return found
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not _SYSTEMS_OWN.fullmatch(entry.name)]
    except OSError as error:
        fault = f"{folder}: can't list this folder ({error.strerror})."
        if not ancestors:
            raise InputError(fault) from error
        warnings.warn(f'{fault} Passing over it.', VideoWarning, stacklevel=1)
        return found
    if ancestors and {entry.name for entry in entries} == _OF_A_REPORT:
        return found._replace(reports=[folder])
    others = []
    for entry in entries:
        if entry.is_dir():
            below = _find_under(folder / entry.name, ancestors | {real_folder})
            for own, theirs in zip(found, below, strict=True):
                own.extend(theirs)  # type: ignore[attr-defined]
        elif entry.name.lower().endswith(VIDEO_SUFFIXES):
            found.files.append(folder / entry.name)
        else:
            others.append(entry.name)
            if _may_be_video(entry):
                found.unknown.append(folder / entry.name)
    frames = next(iter(picture_series(others)), [])
    if found.files:
        has_own = len(frames) >= _FEWEST_FRAMES_AMONG_FILES + 2 * len(found.files)
        return found._replace(reports=[*found.reports, *[folder] * has_own])
    # A class folder may have a thumbnail for each of its videos, and a video a folder of masks.
    if len(frames) < _FEWEST_FRAMES + 2 * len(found.folders):
        return found
    is_report = any(name.lower().endswith(_DOCUMENTS) for name in others)
    if is_report or _ILLUSTRATIONS.fullmatch(folder.name):
        return found._replace(reports=[*found.reports, folder])
    return found._replace(folders=[(folder, len(frames), frames[0])], reports=[])


def _may_be_video(file: os.DirEntry[str]) -> bool:
    if file.name.lower().endswith(PICTURE_SUFFIXES + _NO_VIDEOS) or not file.is_file():
        return False
    kind = mimetypes.guess_type(file.name)[0] or ''
    return not kind.startswith(('text', 'image')) and file.stat().st_size > _SMALLEST_VIDEO
