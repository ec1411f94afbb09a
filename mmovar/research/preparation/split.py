"""Seeded training, validation and test lists for a user's own videos."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from mmovar.catalog.lists.classes import ClassSource
from mmovar.catalog.lists.folders import existing_folder
from mmovar.catalog.lists.groups import below, video_groups
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.catalog.names import some
from mmovar.errors import InputError
from mmovar.research.preparation.division import Video, divide, shortfalls
from mmovar.research.preparation.list_files import format_label_file, format_video_list
from mmovar.store.atomic import write_whole
from mmovar.tasks.look_alikes import joined_groups
from mmovar.video.source import split_segment

_OWN_FILE = re.compile(r'((base|novel)_)?(train(_\d+shot)?|val|test|classes)\.txt')


@dataclass(frozen=True)
class SplitReport:
    """What :func:`split` wrote.

    Attributes:
        folder: Where the files are.
        files: For each file's name, how many videos or classes it lists.
        notes: Where the lists fall short of what was asked.
    """

    folder: Path
    files: dict[str, int]
    notes: list[str]


def split(
    root: str | Path,
    *,
    video_list: str | Path | None = None,
    classes: ClassSource | None = None,
    first_label: int | None = None,
    columns: str | None = None,
    out: str | Path | None = None,
    val: float = 0.15,
    test: float = 0.15,
    group: str | None = None,
    groups: str | Path | None = None,
    shots: Sequence[int] = (),
    base_to_novel: bool = False,
    seed: int = 0,
    overwrite: bool = False,
) -> SplitReport:
    """Write lists that divide each class's videos in the same proportions.

    Args:
        root: The folder of class folders, or the one that ``video_list`` is relative to.
        video_list: A list to divide, in place of class folders.
        classes: The class names, where the list gives numbers, or a choice of folders.
        first_label: The number that the list's labels count from, where that is ambiguous.
        columns: The list's, if their titles aren't the usual ones.
        out: Where the lists go. By default, ``splits`` in the root.
        val: The share of videos for validation.
        test: The share for testing.
        group: A regular expression, searched in each path below the root. Videos with the same
            match, or the same first captured group, stay on one side, as segments and copies do.
        groups: In its place, a table of videos and their groups.
        shots: For each of these numbers, also write that many training videos a class.
        base_to_novel: Also write lists for the more frequent half of the classes, and the rest.
        seed: Settles every choice. The order of the list or the folders plays no part.
        overwrite: Replace earlier lists that differ.
    """
    if not (val >= 0 and test >= 0 and val + test < 1):
        raise InputError(f'val is {val} and test {test}. Give shares whose sum is below 1.')
    if any(count < 1 for count in shots):
        raise InputError(f'shots is {list(shots)}. Each must be at least 1.')
    root = existing_folder(root)
    found = find_labelled_videos(root, video_list, classes, first_label, columns=columns)
    names, notes = found.classes, list[str]()
    rows = zip(found.files, found.labels, strict=True)
    videos = _distinct(Video(below(root, path), names[label]) for path, label in rows)

    paths, labels = [str(root / it.file) for it in videos], [it.name for it in videos]
    keys = video_groups(paths, root, group, groups)
    keys = joined_groups(paths, labels, keys, by_looks=not (group or groups))
    shares = {'train': 1 - val - test, 'val': val, 'test': test}
    shares = {side: share for side, share in shares.items() if share}
    sides = divide(_groups(videos, keys, seed), shares)
    for side, members in sides.items():
        if not members:
            units = 'groups' if group or groups else 'videos in a class'
            raise InputError(
                f'There are too few {units} to fill {side}.txt. Add some, or set --{side} 0.'
            )
        present = {video.name for video in members}
        if lacking := [name for name in names if name not in present]:
            notes.append(f'{side}.txt has no video of {some(lacking)}.')
    notes += shortfalls(sides, shares)

    lists = dict(sides)
    for count in shots:
        few = lists[f'train_{count}shot'] = _few_shot(sides['train'], count, seed)
        sizes = Counter(video.name for video in few)
        if short := [name for name in names if sizes[name] < count]:
            notes.append(f'train_{count}shot.txt has fewer than {count} videos of {some(short)}.')
    label_files = {'classes': names}
    if base_to_novel:
        base, novel = _halves(names, videos, seed)
        label_files.update(base_classes=base, novel_classes=novel)
        is_base = set(base).__contains__
        for name, members in list(lists.items()):
            lists[f'base_{name}'] = [video for video in members if is_base(video.name)]
        if 'test' in sides:
            lists['novel_test'] = [video for video in sides['test'] if not is_base(video.name)]

    contents = {
        name: format_video_list(sorted(members, key=_order)) for name, members in lists.items()
    }
    contents |= {name: format_label_file(members) for name, members in label_files.items()}
    folder = root / 'splits' if out is None else Path(out).expanduser()
    _write(folder, {f'{name}.txt': text for name, text in contents.items()}, overwrite, video_list)
    counts = {f'{name}.txt': len(members) for name, members in (lists | label_files).items()}
    return SplitReport(folder, counts, notes)


def _order(video: Video) -> tuple[str, tuple[float, ...], str]:
    path, times = split_segment(video.file)
    return path, times or (), video.name


def _lot(seed: int, *keys: str) -> bytes:
    """Draw a sort key. Unlike a shuffle, it is the same in every version of Python."""
    return sha256(ascii((seed, *keys)).encode()).digest()


def _distinct(videos: Iterable[Video]) -> list[Video]:
    """Keep a repeated row once. A segment may show two actions, but a whole video has one class."""
    distinct, classes = list(dict.fromkeys(videos)), dict[str, str]()
    for file, name in distinct:
        if (other := classes.setdefault(file, name)) != name and not split_segment(file)[1]:
            raise InputError(f'{file} is listed as both {other!r} and {name!r}. Keep one.')
    return distinct


def _groups(videos: list[Video], keys: list[str], seed: int) -> list[list[Video]]:
    """Return the groups in a seeded order."""
    groups = defaultdict(list)
    for video, key in zip(videos, keys, strict=True):
        groups[key].append(video)
    return [groups[key] for key in sorted(groups, key=lambda key: _lot(seed, 'side', key))]


def _few_shot(videos: list[Video], shots: int, seed: int) -> list[Video]:
    """Take the same first few of each class, so that a smaller list is part of a larger one."""
    by_class = defaultdict(list)
    for video in sorted(videos, key=lambda video: _lot(seed, 'shot', video.file)):
        by_class[video.name].append(video)
    return [video for members in by_class.values() for video in members[:shots]]


def _halves(
    names: tuple[str, ...], videos: list[Video], seed: int
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Take the more frequent half as base classes, as the benchmarks do."""
    if len(names) < 2:
        raise InputError('Base and novel lists need at least two classes.')
    sizes = Counter(video.name for video in videos)
    ranked = sorted(names, key=lambda name: (-sizes[name], _lot(seed, 'base', name)))
    base = set(ranked[: (len(names) + 1) // 2])
    return tuple(n for n in names if n in base), tuple(n for n in names if n not in base)


def _write(
    folder: Path, contents: dict[str, str], overwrite: bool, source: str | Path | None
) -> None:
    earlier = [path for path in sorted(folder.glob('*.txt')) if _OWN_FILE.fullmatch(path.name)]
    texts = {path: path.read_text('utf-8', 'surrogateescape') for path in earlier}
    changed = [path for path in earlier if contents.get(path.name, texts[path]) != texts[path]]
    # Lists left from another division could hold videos that are now for testing.
    stale = [path for path in earlier if path.name not in contents]
    changed += [path for path in stale if path.stem in ('val', 'test')]
    stale = stale if changed else []
    for path in changed + stale:
        if source is not None and path.samefile(Path(source).expanduser()):
            raise InputError(f'{path} is the list that is being divided. Choose another --out.')
    if changed and not overwrite:
        raise InputError(
            f'{changed[0]} exists, and would change. Use --overwrite to replace the earlier '
            'lists, or --out to write elsewhere.'
        )
    for name, text in contents.items():
        write_whole(folder / name, text)
    for path in stale:
        path.unlink()
