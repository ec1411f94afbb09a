"""Train configs/simva/custom.py on people p1 to p6 of the Weizmann set, and test on p7 to p9.

The image tower is a frozen ImageNet ResNet-18, and the text tower a small random one. SimVA and the
cosine head get the same features, schedule and seed, and the last epoch is tested.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from mmovar.apis.testing import evaluate
from mmovar.apis.training import train
from mmovar.config.loading import load_config
from mmovar.demo.tiny_clip import ARCHITECTURE
from mmovar.video import find_videos

SHARED = {
    'model.clip.architecture': ARCHITECTURE,
    'model.clip.weights': 'random',
    'model.backbone': dict(
        type='mmovar.ForeignBackbone',
        model=dict(type='timm.resnet18.a1_in1k', pretrained=True, out_indices=[3]),
        channels=256,
        frozen=True,
    ),
    'model.data_preprocessor': dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),
    'num_frames': 8,
    'image_size': 128,
    'optim_wrapper.optimizer.lr': 5e-4,
    'optim_wrapper.paramwise_cfg.new_lr': 3e-3,
    'train_cfg.total_batch': 4,
    'train_dataloader.num_workers': 0,
    'test_dataloader.num_workers': 0,
    'val_cfg': None,
    'val_dataloader': None,
    'val_evaluator': None,
    'log_level': 'ERROR',
}
HEADS: dict[str, dict[str, Any]] = {
    'simva': {'model.neck': dict(channels=16, heads=2, window=4, recompute=False)},
    'cosine': {'model.neck': None, 'model.head.type': 'mmovar.CosineHead'},
}


def write_lists(videos: Path, folder: Path) -> None:
    found = find_videos(videos)
    classes = sorted({path.parent.name for path in found})
    (folder / 'classes.txt').write_text('\n'.join(classes))
    for side, people in dict(train='123456', test='789').items():
        rows = [f'{p.relative_to(videos)} {p.parent.name}' for p in found if p.name[1] in people]
        (folder / f'{side}.txt').write_text('\n'.join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('videos', type=Path, help='class folders of files such as p1_bend.avi')
    parser.add_argument('--heads', nargs='+', choices=list(HEADS), default=list(HEADS))
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--epochs', type=int, default=30)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_lists(arguments.videos, Path(scratch))
        for head in arguments.heads:
            options = {
                **SHARED,
                **HEADS[head],
                'data_root': str(arguments.videos),
                'list_root': scratch,
                'work_dir': f'{scratch}/{head}',
                'randomness.seed': arguments.seed,
                'train_cfg.max_epochs': arguments.epochs,
            }
            train(load_config('simva/custom', options))
            figures = evaluate(load_config('simva/custom', options), [f'{scratch}/{head}'])
            print(f'{head}: top-1 {figures["top1"]:.1f}% of {figures["scored"]} videos', flush=True)


if __name__ == '__main__':
    main()
