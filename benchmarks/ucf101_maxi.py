"""MAXI on names alone, with one frame standing for each of UCF-101's videos.

    python -m benchmarks.ucf101_maxi FRAMES [--lists DIR] [--amp]

It trains ViT-B/32 on the videos of the four few-shot lists, without their labels, and tests on the
first split. The recipe is cut to 2 epochs in steps of 64, for a CPU.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.ucf101_frames import STORED, Row, group_of, parse, run
from mmovar.catalog.benchmarks.facts import SHOTS
from mmovar.catalog.lists.prepared import read_prepared
from mmovar.config.loading import load_config
from mmovar.tasks.intervals import accuracy, gain

SHARED = ('prompts=photo_of',)
SHORT = ('train_cfg.max_epochs=2', 'param_scheduler.warmup_epochs=1.5')


def write_config(root: Path, videos: list[str], folder: Path) -> Path:
    """Write MAXI's config for a list in which every video has the same label."""
    (folder / 'unlabelled.txt').write_text(''.join(f'{video} 0\n' for video in videos))
    config = load_config('maxi/k400_zs', {'data_root': str(root.parent)})
    dataset = config.train_dataloader.dataset
    config.train_dataloader.dataset = dict(
        type='mmovar.OpenVocabDataset',
        data_root=str(root),
        ann_file=str(folder / 'unlabelled.txt'),
        classes='ucf101',
        first_label=0,
        prompts=dataset.prompts,
        pipeline=dataset.pipeline,
    )
    config.test_dataloader.dataset.benchmarks = dict(
        ucf101=dict(protocol='few_shot', data_root=str(root))
    )
    config.train_cfg.total_batch = 64
    config.dump(folder / 'maxi_on_ucf101.py')
    return folder / 'maxi_on_ucf101.py'


def main() -> None:
    flags, root = parse(argparse.ArgumentParser(description=__doc__))
    labels: dict[str, int] = {}
    for shots in SHOTS:
        listed, _ = read_prepared('ucf101', root, f'few_shot_{shots}')
        labels |= dict(zip(listed.files, listed.labels, strict=True))
    config = write_config(root, sorted(labels), flags.work_dir.resolve())
    tested, _ = read_prepared('ucf101', root, 'split1')
    groups, correct = list(map(group_of, tested.files)), {}
    for name, row, recipe in [
        ('maxi', Row('maxi', options=SHARED + SHORT), str(config)),
        ('untrained', Row('clip', options=(*SHARED, STORED)), 'clip/ucf101_fs'),
    ]:
        records = run(row, root.parent, flags.work_dir / f'unlabelled_{name}', flags.amp, recipe)
        found = {each['video_index']: int(each['view_logits'].argmax()) for each in records}
        correct[name] = np.equal([found[video] for video in range(len(groups))], tested.labels)

    matches = json.loads((flags.work_dir / 'unlabelled_maxi/matches.json').read_text())['matches']
    truth = [tested.classes[labels[video]] for video in sorted(labels)]
    right = np.mean([each['name'] == truth[each['index']] for each in matches])
    print(f'{100 * right:.1f}% of the {len(matches)} training frames were matched rightly')
    print(f'{len(groups)} test frames in {len(set(groups))} groups')
    for name in reversed(correct):
        print(f'| {name} | {accuracy(correct[name], groups)} |')
    print(f'| gain | {gain(correct["untrained"], correct["maxi"], groups)} |')


if __name__ == '__main__':
    main()
