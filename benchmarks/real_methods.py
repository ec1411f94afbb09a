"""Train each method's encoders on half of J-HMDB's classes, and test on both halves.

    python benchmarks/real_methods.py JHMDB --methods clip vifi_clip mlkd_clip simva [--amp]

Base is the classes at even places in alphabetical order. Every method gets the same clips, frames,
descriptions and steps, with the rates and the tested weights of its own recipe for HMDB-51.
A finished run is reused, and an unfinished one resumes. The first method is the one to beat.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config

from mmovar.apis.testing import evaluate
from mmovar.apis.training import train, use_mixed_precision
from mmovar.catalog import benchmarks
from mmovar.catalog.lists.groups import video_groups
from mmovar.config.loading import load_config
from mmovar.evaluation.intervals import accuracy, bootstrap, gain
from mmovar.stored import RESULTS_FILE

DESCRIPTIONS = Path(benchmarks.__file__).parent / 'descriptions/hmdb51.json'
HALVES = ('base', 'novel')


def classes_of(root: Path, half: str) -> list[str]:
    return sorted(folder.name for folder in (root / 'train').iterdir())[HALVES.index(half) :: 2]


def config_for(method: str, root: Path, model: str, work_dir: Path) -> Config:
    simva = load_config('simva/hmdb51_b2n', {'num_frames': 4})
    simva.test_dataloader.dataset.pipeline[0].short_side = 224
    prompts = dict(descriptions=str(DESCRIPTIONS))

    def videos(side: str, half: str) -> dict[str, Any]:
        place = dict(data_root=str(root / side), classes=classes_of(root, half))
        return dict(type='mmovar.OpenVocabDataset', prompts=prompts, **place)

    options = {
        'work_dir': str(work_dir),
        'model.clip.weights': model,
        'num_frames': 4,
        'test_dataloader.num_workers': 0,
        'test_dataloader.dataset': dict(
            type='mmovar.EvaluationSuite',
            benchmarks=dict(jhmdb={half: videos('test', half) for half in HALVES}),
            pipeline=simva.test_dataloader.dataset.pipeline,
            prompts=prompts,
            _delete_=True,
        ),
    }
    if load_config(f'{method}/hmdb51_b2n').get('train_dataloader'):
        augmented = simva.train_dataloader.dataset.pipeline
        options |= {
            'train_dataloader.dataset': dict(
                videos('train', 'base'), pipeline=augmented, _delete_=True
            ),
            'train_dataloader.batch_size': 4,
            'train_dataloader.num_workers': 0,
            'train_cfg.total_batch': 4,
            # These are 176 steps, about as many as the papers take on HMDB-51.
            'train_cfg.max_epochs': 4,
            'param_scheduler.warmup_epochs': 0.5,
            'optim_wrapper.optimizer.fused': True,
            'default_hooks.logger.interval': 11,
        }
    if method == 'a5':  # Its backbone is frozen, and its recipe doesn't augment.
        options['stored_features'] = dict(views=0)
    return load_config(f'{method}/hmdb51_b2n', options)


def results_of(config: Config, amp: bool) -> dict[str, Any]:
    file = Path(config.work_dir, RESULTS_FILE)
    if not file.exists():
        if trains := bool(config.get('train_dataloader')):
            if amp:
                use_mixed_precision(config)
            train(config, resume='auto')
        evaluate(config, [config.work_dir] if trains else [])
    return json.loads(file.read_text())


def harmonic_mean(correct: np.ndarray, is_base: np.ndarray, weights: np.ndarray) -> float:
    base, novel = (np.average(correct[on], weights=weights[on]) for on in (is_base, ~is_base))
    return 2 * base * novel / (base + novel)


def print_table(results: dict[str, dict[str, Any]], root: Path) -> None:
    files = sorted(root.glob('test/*/*'))
    groups = np.array(video_groups(list(map(str, files)), root, groups=root / 'groups.csv'))
    is_base = np.isin([file.parent.name for file in files], classes_of(root, 'base'))
    halves, first = (is_base, ~is_base), None
    print(f'{is_base.sum()} base and {(~is_base).sum()} novel clips, {len(set(groups))} sources')
    print('| Method | Base | Novel | Harmonic mean | Gain on base | On novel |')
    for method, result in results.items():
        assert not result['unreadable'], result['unreadable']
        wrong = {Path(each['video']) for half in result['subsets'] for each in half['mistakes']}
        correct = np.array([file not in wrong for file in files])
        first = correct if first is None else first
        cells = [
            *(accuracy(correct[on], groups[on]) for on in halves),
            bootstrap(partial(harmonic_mean, correct, is_base), len(files), groups),
            *(gain(first[on], correct[on], groups[on]) for on in halves),
        ]
        print(f'| {method} | {" | ".join(map(str, cells))} |')
    for method, result in results.items():
        readings = {k: round(v, 1) for k, v in result['metrics'].items() if 'top1_' in k}
        if readings:
            print(method, readings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('root', type=Path, help="J-HMDB's train/, test/ and groups.csv")
    parser.add_argument('--methods', nargs='+', required=True)
    parser.add_argument('--model', default='xclip-towers')
    parser.add_argument('--amp', action='store_true', help='train in bfloat16 on a CPU')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/real_methods'))
    flags = parser.parse_args()
    root, results = flags.root.resolve(), {}
    for method in flags.methods:
        config = config_for(method, root, flags.model, flags.work_dir / method)
        results[method] = results_of(config, flags.amp)
    print_table(results, root)


if __name__ == '__main__':
    main()
