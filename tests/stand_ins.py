"""Small stand-ins for the benchmarks, which need neither the real lists nor a network."""

import os
from pathlib import Path

import numpy as np

from mmovar.catalog import get_benchmark
from mmovar.research.preparation.prepare import prepare
from mmovar.video import write_video

# The lists of one benchmark name the same videos where the real ones do.
_TEST_LISTS = {'test': 0, 'split1': 0, 'base': 0, 'novel': 0, 'split2': 1, 'split3': 2}


def tiny_video(path, seed=0, frames=8, size=(32, 48)):
    """Write a video of coloured blocks that drift sideways, and return its path."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    picture = blocks.repeat(size[0] // 4, axis=0).repeat(size[1] // 4, axis=1)
    write_video(path, (np.roll(picture, 2 * step, axis=1) for step in range(frames)), fps=10)
    return Path(path)


def link(source, target):
    """Give a video a further name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        os.link(source, target)


def lay_out_benchmark(benchmark, root, classes=2, videos=1):
    """Write videos in the makers' layout and made-up lists, and return the lists' folder.

    The benchmark's real vocabulary stays whole. Only the first `classes` of the base half, of the
    novel half, or of each Kinetics-600 set have videos: `videos` of them in each list.
    """
    facts, root = get_benchmark(benchmark), Path(root)
    used = sorted({label for part in facts.parts.values() for label in part[:classes]})
    clips = {label: tiny_video(root / '.clips' / f'{label}.mp4', seed=label) for label in used}
    for position, (name, standard) in enumerate(facts.lists.items()):
        numbering = facts.parts[standard.part] if standard.part else range(len(facts.classes))
        batch = _TEST_LISTS.get(name, 3 + position)
        lines = []
        for label in numbering[:classes] if standard.part else used:
            for number in range(batch * videos, (batch + 1) * videos):
                listed, stored = _names(facts, label, number, testing=name in _TEST_LISTS)
                link(clips[label], root / stored)
                lines.append(f'{listed} {numbering.index(label)}\n')
        path = root / 'stand_in_lists' / standard.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(''.join(lines))
    return root / 'stand_in_lists'


def stand_in_benchmark(benchmark, root, classes=2, videos=1):
    """Lay out a benchmark as `lay_out_benchmark` does, prepare it, and return the root."""
    prepare(benchmark, root, lay_out_benchmark(benchmark, root, classes, videos), workers=1)
    return Path(root)


def _names(facts, label, number, testing):
    """Return a video's name in the lists, and its path on disk."""
    folder = facts.classes[label].replace(' ', '_')
    if facts.name == 'hmdb51':
        file = f'Clip_#{number};[x]!_{folder}_f_nm_np1_fr_med_0.avi'
        return file, f'{folder}/{file}'
    if facts.name == 'ucf101':
        file = f'v_{folder}_g{number:02}_c01.avi'
        return file, f'UCF-101/{folder}/{file}'
    if facts.name == 'ssv2':
        file = f'{label + 1}{number:03}.webm'
        return file, f'20bn-something-something-v2/{file}'
    side, file = 'val' if testing else 'train', f'id-{label:04}_{number:03}_000010_000020.mp4'
    return f'{side}/{file}', f'videos_{side}/{folder}/{file}'
