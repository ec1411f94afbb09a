"""From a downloaded benchmark to the lists that ``BenchmarkDataset`` reads."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog import VideoList, get_benchmark, read_video_list
from mmovar.catalog.lists.folders import clip_names, existing_folder, videos_below
from mmovar.catalog.lists.prepared import COPIES_FOLDER, write_prepared
from mmovar.catalog.names import name_key
from mmovar.encoding.streams import Progress, quietly
from mmovar.errors import InputError
from mmovar.research.preparation.checks import VideoChecker, copy_of
from mmovar.research.preparation.download import standard_list_file
from mmovar.research.preparation.kinetics import training_list
from mmovar.video import VIDEO_SUFFIXES

_MISSING = 'the file was not found.'
_DEFAULT_WORKERS = 16


class ListCounts(NamedTuple):
    """How many videos a list has, and how many of them can't be used."""

    listed: int
    usable: int
    missing: int
    broken: int


@dataclass(frozen=True)
class PrepareReport:
    """What :func:`prepare` found.

    Attributes:
        lists: The counts for each list that it wrote.
        missing: The listed files that are nowhere under the root.
        broken: The cause for each file that doesn't open.
        opened: How many videos were opened in this run. Earlier results served for the rest.
        copies: How many videos are read from transcoded copies.
        notes: Anything else that the user should know.
    """

    lists: dict[str, ListCounts]
    missing: list[str]
    broken: dict[str, str]
    opened: int
    copies: int
    notes: list[str]


def prepare(
    benchmark: str,
    root: str | Path,
    lists: str | Path | None = None,
    transcode: bool = False,
    workers: int | None = None,
    progress: Progress = quietly,
) -> PrepareReport:
    """Find and check a benchmark's videos, and write its lists under the root.

    Args:
        benchmark: Its name.
        root: The folder that holds the videos, at any depth. No video is changed.
        lists: A copy of the standard lists. By default they are downloaded and cached.
        transcode: Also write small copies, which the lists then name.
        workers: How many videos to open at once.
    """
    facts, root = get_benchmark(benchmark), existing_folder(root)
    if workers is not None and workers < 1:
        raise InputError(f'workers is {workers}. It must be at least 1.')
    folder = None if lists is None else existing_folder(lists)
    # Published figures are on the video files, so frames taken from them don't stand in.
    files = (video for video in videos_below(root) if video.lower().endswith(VIDEO_SUFFIXES))
    videos = [video for video in files if not video.startswith(f'{COPIES_FOLDER}/')]
    if not videos:
        raise InputError(f"{root} holds no videos. Unpack {facts.title}'s archives there.")

    standard, notes = {}, []
    for name, source in facts.lists.items():
        path = standard_list_file(source, folder)
        standard[name] = read_video_list(path, facts.class_names(name), first_label=0)
    if odd := [name for name in standard if standard[name].checksum != facts.lists[name].sha256]:
        notes.append(
            f'These lists differ from the standard ones, so results on them are not comparable '
            f'with published figures: {", ".join(odd)}.'
        )
    if facts.name == 'k400':
        if training := training_list(root, videos, standard['test']):
            standard['train'] = training[0]
            notes.append(f'The training list was made from {training[1]}.')
        else:
            notes.append(
                "There is no training list: found no class folders, train.csv or MMAction2's "
                'kinetics400_train_list_videos.txt. Zero-shot training needs one of them.'
            )

    listed_files = dict.fromkeys(file for listed in standard.values() for file in listed.files)
    candidates = _candidates(listed_files, videos, loosely=facts.name == 'hmdb51')
    if not any(candidates.values()):
        raise InputError(
            f"{root} has none of {facts.title}'s videos, such as {next(iter(listed_files))}. "
            'Check the benchmark and the folder, and keep the names that the videos came with.'
        )
    checker = VideoChecker(root, transcode, workers or min(_DEFAULT_WORKERS, os.cpu_count() or 1))
    chosen = _choose(candidates, checker, progress)

    checks = {video: checker.checks[video] for video in chosen.values()}
    broken = {video: check.cause for video, check in checks.items() if check.cause}
    missing = [file for file in listed_files if file not in chosen]
    paths = {file: copy_of(v) if checks[v].has_copy else v for file, v in chosen.items()}
    stored = {
        name: replace(listed, files=[paths.get(file, file) for file in listed.files])
        for name, listed in standard.items()
    }
    write_prepared(facts.name, root, stored, dict.fromkeys(missing, _MISSING) | broken)
    counts = {name: _count(listed, chosen, broken) for name, listed in standard.items()}
    copies = sum(check.has_copy for check in checks.values())
    return PrepareReport(counts, missing, broken, checker.opened, copies, notes)


def _candidates(files: Iterable[str], videos: Sequence[str], loosely: bool) -> dict[str, list[str]]:
    """Match by name alone, since every layout has other folders.

    Unpacking HMDB-51 can change the punctuation in its names, which ``loosely`` overlooks.
    """
    by_name, by_key = defaultdict(list), defaultdict(list)
    for video in videos:
        by_name[clip_names(video)[0]].append(video)
    found = {
        file: [video for name in clip_names(file) for video in by_name.get(name, ())]
        for file in files
    }
    if loosely:
        claimed = {clip_names(file)[0] for file in found}
        for name in by_name.keys() - claimed:
            by_key[name_key(name.replace('#', ''))].append(name)
        for file in [file for file, matches in found.items() if not matches]:
            names = by_key.get(name_key(clip_names(file)[0].replace('#', '')), [])
            found[file] = by_name[names[0]] if len(names) == 1 else []
    return found


def _choose(
    candidates: dict[str, list[str]], checker: VideoChecker, progress: Progress
) -> dict[str, str]:
    """Pick a video for each file that has any: the first that opens, or else the last."""
    chosen: dict[str, str] = {}
    waiting, turn = [file for file, videos in candidates.items() if videos], 0
    while waiting:
        chosen.update((file, candidates[file][turn]) for file in waiting)
        checker.check(sorted({chosen[file] for file in waiting}), progress)
        turn += 1
        failed = [file for file in waiting if checker.checks[chosen[file]].cause]
        waiting = [file for file in failed if turn < len(candidates[file])]
    return chosen


def _count(listed: VideoList, chosen: dict[str, str], broken: dict[str, str]) -> ListCounts:
    videos = [chosen.get(file) for file in listed.files]
    missing, unusable = videos.count(None), sum(video in broken for video in videos)
    return ListCounts(len(videos), len(videos) - missing - unusable, missing, unusable)
