"""What marks gain in a search, and how well it knows when nothing matches.

    python -m benchmarks.teaching marks|nothing train|test JHMDB [--model MODEL]

`marks` searches for each class's name, and marks the five best new hits by their true labels, four
times. With `test`, it marks the training clips and ranks the test clips, which are of other source
videos. With `train`, it marks half of the training side's sources and ranks the others.
`nothing` searches each half of the classes' clips for all the names, with five seeded halvings.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from time import perf_counter

import numpy as np

from mmovar import Archive, Predictor
from mmovar.catalog.lists.groups import video_groups
from mmovar.tasks.intervals import accuracy, bootstrap
from mmovar.tasks.search import queries

ROUNDS, MARKS = 4, 5


def archive_of(
    flags: argparse.Namespace, name: str, videos: list[str], model: Predictor
) -> Archive:
    """The features are in the store, so only the first index of a clip encodes it."""
    archive = Archive(flags.work_dir / name, model=flags.model, marks=flags.marks)
    if (flags.work_dir / name).exists():
        archive.embed_words_with(model)
    archive.update(videos)
    return archive


def marks(flags: argparse.Namespace, model: Predictor) -> None:
    marked, ranked = (
        sorted(map(str, flags.root.glob(f'{it}/*/*'))) for it in ('train', flags.side)
    )
    groups = np.unique(
        video_groups(ranked, flags.root, groups=flags.root / 'groups.csv'), return_inverse=True
    )[1]
    if flags.side == 'train':
        marked, ranked = (np.compress(groups % 2 == it, ranked).tolist() for it in (0, 1))
        groups = groups[groups % 2 == 1]
    taught = archive_of(flags, f'{flags.side}_marked', marked, model)
    tested = archive_of(flags, f'{flags.side}_ranked', ranked, model)
    tested.teacher = taught.teacher  # The ranked clips have no part in the fit.
    labels, scores, seconds = np.array([Path(it).parent.name for it in ranked]), [], []
    for name in (names := sorted(set(labels.tolist()))):
        for _ in range(ROUNDS):
            start = perf_counter()
            new = [hit for hit in taught.search(name, top_k=(ROUNDS + 1) * MARKS) if not hit.mark]
            for hit in new[:MARKS]:
                taught.mark(hit, Path(hit.video).parent.name == name)
            seconds.append(perf_counter() - start)
        lists = (tested.search(name, top_k=1000, marks=it) for it in (False, True))
        places = [{hit.video: -n for n, hit in reversed([*enumerate(it)])} for it in lists]
        scores.append([[each[video] for video in ranked] for each in places])

    def mean(weights: np.ndarray, column: int) -> float:
        rows = ((labels == name, each[column]) for name, each in zip(names, scores, strict=True))
        return fmean(_precision(truth, it, weights) for truth, it in rows if weights @ truth)

    print(f'{len(names)} queries, {len(marked)} clips to mark, {len(ranked)} to rank')
    print(f'mAP by the words: {bootstrap(lambda it: mean(it, 0), len(ranked), groups)}')
    print(f'After {ROUNDS * MARKS} marks: {bootstrap(lambda it: mean(it, 1), len(ranked), groups)}')
    print(f'The gain: {bootstrap(lambda it: mean(it, 1) - mean(it, 0), len(ranked), groups)}')
    start = perf_counter()
    Predictor(flags.model, device='cpu')
    loaded = perf_counter()
    subprocess.run(
        [sys.executable, '-c', f'import mmovar; mmovar.Predictor({flags.model!r})'], check=True
    )
    print(
        f'A round of {MARKS} marks and a search takes {np.median(seconds):.2f} s. Loading the '
        f'model takes {perf_counter() - loaded:.2f} s, or {loaded - start:.2f} s without imports.'
    )


def _precision(truth: np.ndarray, scores: list[int], weights: np.ndarray) -> float:
    order = np.argsort(scores)[::-1]
    hits, seen = (truth * weights)[order], weights[order].cumsum()
    return hits @ (hits.cumsum() / np.maximum(seen, 1)) / hits.sum()


def nothing(flags: argparse.Namespace, model: Predictor) -> None:
    folders = sorted((flags.root / flags.side).iterdir())
    archive = archive_of(flags, flags.side, [str(flags.root / flags.side)], model)
    print('| Lead | "Nothing like it" if the class is absent | If it is there |')
    for lead in (2, 2.5, 3) if flags.side == 'train' else [queries.LEAD]:
        queries.LEAD, rows = lead, []
        for seed in range(5):
            for half in np.array_split(np.random.default_rng(seed).permutation(len(folders)), 2):
                for number, folder in enumerate(folders):
                    hits = archive.search(folder.name, within=[folders[it] for it in half])
                    rows.append((number in half, not any(hit.is_match for hit in hits), number))
        there, said, names = np.array(rows).T
        cells = [accuracy(said[there == it], names[there == it]) for it in (0, 1)]
        print(f'| {queries.LEAD} | {cells[0]} | {cells[1]} |', flush=True)


def main() -> None:
    jobs = dict(marks=marks, nothing=nothing)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=list(jobs))
    parser.add_argument('side', choices=['train', 'test'])
    parser.add_argument('root', type=Path, help="J-HMDB's train/, test/ and groups.csv")
    parser.add_argument('--model', default='clip')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/teaching'))
    flags = parser.parse_args()
    flags.root, model = flags.root.absolute(), Predictor(flags.model, device='cpu')
    with tempfile.TemporaryDirectory() as flags.marks:
        jobs[flags.what](flags, model)


if __name__ == '__main__':
    main()
