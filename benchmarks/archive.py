"""Measure the index: its precision on real clips, its speed at scale, and indexing's memory.

    python -m benchmarks.archive precision|scale|memory JHMDB --model xclip-towers

`precision` indexes J-HMDB's clips, and searches for each class's name. `scale` is run three times:
it fills an index with those clips' embeddings plus noise, as hours of scenes of ten frames, then
partitions it, and then times HMDB-51's names as queries. `memory` indexes long and then many small
videos, and wants a small model.
"""

import argparse
import resource
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from mmovar import Predictor
from mmovar.catalog import build_vocabulary
from mmovar.store.index_table import FrameTable, Rows
from mmovar.tasks.search.archive import Archive
from mmovar.tasks.search.hits import Query, best_moments
from mmovar.video import write_video

HOUR, SCENE = 3600, 10
# The lengths of the noise. Scenes then have a cosine of 0.9 with their source, and frames 0.98.
SCENE_NOISE, FRAME_NOISE = 0.5, 0.2


def peak_mib() -> str:
    return f'{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MiB'


def real_frames(flags: argparse.Namespace) -> tuple[np.ndarray, list[str]]:
    import lancedb  # After mmovar's table, which quiets it.

    Archive(flags.work_dir / 'real', model=flags.model, fast=flags.fast).update([flags.root])
    rows = lancedb.connect(flags.work_dir / 'real').open_table('frames').to_arrow()
    vectors = np.stack(rows['vector'].to_numpy(zero_copy_only=False)).astype(np.float32)
    return vectors, [path.decode() for path in rows['path'].to_pylist()]


def precision(flags: argparse.Namespace) -> None:
    vectors, paths = real_frames(flags)
    videos, owners = np.unique(paths, return_inverse=True)
    labels = np.array([Path(video).parent.name for video in videos])
    archive, embedder = (
        Archive(flags.work_dir / 'real'),
        Predictor(flags.model, prompt='name', device='cpu'),
    )
    ours, exact = [], []
    for name in map(str, np.unique(labels)):
        best = np.full(len(videos), -1.0)
        np.maximum.at(best, owners, vectors @ embedder.embed_labels([name])[0])
        exact.append(average_precision_score(labels == name, best))
        found = {hit.video: hit.score for hit in reversed(archive.search(name, top_k=1000))}
        ours.append(average_precision_score(labels == name, [found.get(v, -1) for v in videos]))
    print(f'{len(videos)} clips, {len(vectors)} frames, {len(ours)} queries')
    print(f'mAP: {100 * np.mean(ours):.2f} by the index, and {100 * np.mean(exact):.2f} exactly')


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def fill(flags: argparse.Namespace, folder: Path, queries: np.ndarray) -> None:
    real, _ = real_frames(flags)
    folder.mkdir()
    table, random, width = FrameTable(folder), np.random.default_rng(0), real.shape[1]

    def noisy(vectors: np.ndarray, length: float) -> np.ndarray:
        return unit(vectors + length / width**0.5 * random.standard_normal(vectors.shape, 'f4'))

    everything, positions = np.empty((flags.hours, HOUR, width), np.float32), np.arange(HOUR)
    for hour in range(flags.hours):
        scenes = noisy(real[random.integers(len(real), size=HOUR // SCENE)], SCENE_NOISE)
        everything[hour] = noisy(scenes.repeat(SCENE, axis=0), FRAME_NOISE)
        table.add(hour, f'{hour}.mp4', [Rows(positions, positions + 1, everything[hour])])
    frames = everything.reshape(-1, width)
    _, seconds = timed(lambda query: np.argpartition(frames @ query, -10)[-10:], queries[:5])
    best = np.argpartition(frames @ queries.T, -10, axis=0)[-10:].T
    np.savez(folder / 'exact.npz', best=best, seconds=seconds)


def partition(folder: Path) -> None:
    start = time.process_time()
    FrameTable(folder).tidy()
    print(f'Partitioning took {time.process_time() - start:.0f} CPU seconds, and {peak_mib()}.')


def timed(search: Callable, queries: np.ndarray) -> tuple[list, float]:
    """Return the answers, and the median CPU seconds of all threads for one."""
    answers, seconds = [], []
    for query in queries:
        start = time.process_time()
        answers.append(search(query))
        seconds.append(time.process_time() - start)
    return answers, float(np.median(seconds))


def scale(flags: argparse.Namespace) -> None:
    folder = flags.work_dir / f'{flags.hours}_hours'
    if folder.exists() and not (folder / 'partitioned').exists():
        partition(folder)
        return
    embedder = Predictor(flags.model, prompt='name', device='cpu')
    queries = embedder.embed_labels(build_vocabulary('hmdb51').names)
    if not folder.exists():
        fill(flags, folder, queries)
        return
    table, exact = FrameTable(folder), np.load(folder / 'exact.npz')
    print(f'{len(table):,} frames. NumPy scans them in {exact["seconds"]:.3f} s.')
    print(f'Loading the model took {peak_mib()} at the peak.')
    Path('/proc/self/clear_refs').write_text('5')  # Linux then starts a new peak.
    for name in ('first', 'second'):
        _, seconds = timed(lambda query: best_moments(table, Query(100 * query), 10, 1), queries)
        print(f'The {name} time: {seconds:.3f} s, {exact["seconds"] / seconds:.1f} times less')
    found = [{m.key * HOUR + m.position for m in table.nearest(q, 100)[0][:10]} for q in queries]
    recall = np.mean(
        [np.isin(best, list(ours)) for best, ours in zip(exact['best'], found, strict=True)]
    )
    print(f"It finds {recall:.1%} of NumPy's best 10. With the model, it took {peak_mib()}.")


def memory(flags: argparse.Namespace) -> None:
    random, archive = (
        np.random.default_rng(0),
        Archive(flags.work_dir / 'memory', model=flags.model),
    )
    picture = random.integers(256, size=(32, 32, 3), dtype=np.uint8)
    for count, seconds in ((1, 600), (1, 10 * HOUR), (1, 20 * HOUR), (500, 10), (2000, 10)):
        folder = flags.work_dir / f'{count}_of_{seconds}'
        for number in range(count):
            frames = (np.roll(picture, second, axis=0) for second in range(seconds))
            write_video(folder / f'{number}.mp4', frames, 1)
        archive.update([folder])
        print(f'After {count} video(s) of {seconds:,} s, the peak is {peak_mib()}.', flush=True)


def main() -> None:
    jobs = dict(precision=precision, scale=scale, memory=memory)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=list(jobs))
    parser.add_argument('root', type=Path, nargs='?', help='class folders, at any depth')
    parser.add_argument('--model', default='xclip-towers')
    parser.add_argument('--fast', action='store_true', help='give it a --work-dir of its own')
    parser.add_argument('--hours', type=int, default=1000)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/archive'))
    flags = parser.parse_args()
    jobs[flags.what](flags)


if __name__ == '__main__':
    main()
