"""Compare SimVA's readings of a patch, with the encoders trained, on training lists alone.

    python -m benchmarks.ucf101_patches FRAMES [--lists DIR] [--amp] [--patches shares tokens ...]

`simva/ucf101_b2n` is trained as in ucf101_frames.py, but on every other base class. It is validated
on the other classes' training frames, and on the trained classes' frames in the second draw, where
those are of groups that it hasn't seen. Each half is told apart from its own classes.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.harmonic_mean import gain_in_harmonic_mean, harmonic_mean
from benchmarks.ucf101_frames import Row, group_of, parse, run
from mmovar.catalog import build_vocabulary
from mmovar.catalog.lists.prepared import read_prepared
from mmovar.config.loading import load_config
from mmovar.tasks.intervals import accuracy

Frames = list[tuple[str, int]]


def own_data(root: Path, side: str, frames: Frames, names: Sequence[str], step: int) -> dict:
    """Describe a data set of the ``frames``, which knows every ``step``-th class."""
    listing = root / f'{side}.txt'
    listing.write_text(''.join(f'{file} {label // step}\n' for file, label in frames))
    sentences = build_vocabulary('ucf101', dict(templates=['{description}']))
    described = dict(zip(sentences.names, sentences.prompts, strict=True))
    return dict(
        type='mmovar.OpenVocabDataset',
        data_root=str(root),
        ann_file=str(listing),
        classes=list(names[::step]),
        prompts=dict(descriptions={name: list(described[name]) for name in names[::step]}),
    )


def write_config(root: Path) -> tuple[Path, Frames]:
    """Return the recipe with its lists replaced, and the frames that it validates on."""
    lists = [read_prepared('ucf101', root, f'base_train_{draw}')[0] for draw in (1, 2)]
    first, second = (list(zip(each.files, each.labels, strict=True)) for each in lists)
    trained = [(file, label) for file, label in first if label % 2 == 0]
    seen = {group_of(file) for file, _ in trained}
    held_out = [(file, label) for file, label in first if label % 2]
    held_out += [(f, label) for f, label in second if label % 2 == 0 and group_of(f) not in seen]
    config, names = load_config('simva/ucf101_b2n'), lists[0].classes
    for loader, own in (
        (config.train_dataloader, own_data(root, 'trained', trained, names, 2)),
        (config.test_dataloader, own_data(root, 'held_out', held_out, names, 1)),
    ):
        loader.dataset = dict(own, pipeline=loader.dataset.pipeline)
    config.test_evaluator = dict(type='mmovar.OpenVocabMetric')
    config.dump(path := root / 'held_out_classes.py')
    return path, held_out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--patches', nargs='+', default=['shares', 'tokens', 'cat_seg'])
    flags, root = parse(parser)
    config, held_out = write_config(root)
    labels = np.array([label for _, label in held_out])
    groups, is_base = np.array([group_of(file) for file, _ in held_out]), labels % 2 == 0
    table, firsts = [], dict[str, np.ndarray]()
    for patches in flags.patches:
        row = Row('simva', options=(f'model.backbone.patches={patches}',))
        records = run(row, root.parent, flags.work_dir / patches, flags.amp, str(config))
        records.sort(key=lambda record: record['video_index'])
        for reading in ('volume', 'global', 'sum'):
            logits = np.concatenate([record['readings'][reading] for record in records])
            in_half = np.arange(logits.shape[1]) % 2 == labels[:, None] % 2
            correct = np.where(in_half, logits, -np.inf).argmax(axis=1) == labels
            cells = [
                *(accuracy(correct[on], groups[on]) for on in (is_base, ~is_base)),
                harmonic_mean(correct, is_base, groups),
                gain_in_harmonic_mean(
                    firsts.setdefault(reading, correct), correct, is_base, groups
                ),
            ]
            table.append(f'| {patches}, {reading} | {" | ".join(map(str, cells))} |')
    print(f'{is_base.sum()} frames of trained classes, and {(~is_base).sum()} of the others')
    print(
        f'| | Trained | Others | Harmonic mean | Its gain on {flags.patches[0]} |', *table, sep='\n'
    )


if __name__ == '__main__':
    main()
