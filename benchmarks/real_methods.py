"""Train each method's encoders on half of J-HMDB's classes, and test on both halves.

Base is the classes at even places in alphabetical order. Every method gets the same clips, frames,
descriptions and steps, with the rates of its own recipe for HMDB-51. The last epoch is tested.
"""

import argparse
from pathlib import Path
from typing import Any

from mmovar.apis.training import train
from mmovar.catalog import benchmarks
from mmovar.config.loading import load_config

DESCRIPTIONS = Path(benchmarks.__file__).parent / 'descriptions/hmdb51.json'


def options(root: Path, model: str) -> dict[str, Any]:
    classes = sorted(folder.name for folder in (root / 'train').iterdir())
    simva = load_config('simva/hmdb51_b2n', {'num_frames': 4})
    simva.test_dataloader.dataset.pipeline[0].short_side = 224
    prompts = dict(descriptions=str(DESCRIPTIONS))

    def videos(side: str, first: int) -> dict[str, Any]:
        return dict(
            type='mmovar.OpenVocabDataset',
            data_root=str(root / side),
            classes=classes[first::2],
            prompts=prompts,
        )

    return {
        'model.clip.weights': model,
        'train_dataloader.dataset': dict(
            videos('train', 0), pipeline=simva.train_dataloader.dataset.pipeline, _delete_=True
        ),
        'test_dataloader.dataset': dict(
            type='mmovar.EvaluationSuite',
            benchmarks=dict(jhmdb=dict(base=videos('test', 0), novel=videos('test', 1))),
            pipeline=simva.test_dataloader.dataset.pipeline,
            prompts=prompts,
            _delete_=True,
        ),
        'train_dataloader.batch_size': 8,
        'train_dataloader.num_workers': 0,
        'test_dataloader.num_workers': 0,
        'train_cfg.total_batch': 8,
        'train_cfg.max_epochs': 4,
        'param_scheduler.warmup_epochs': 0.5,
        'default_hooks.checkpoint.max_keep_ckpts': 1,
        'default_hooks.logger.interval': 4,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('root', type=Path, help="J-HMDB's train/ and test/ class folders")
    parser.add_argument('--methods', nargs='+', required=True)
    parser.add_argument('--model', default='xclip-towers')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/real_methods'))
    arguments = parser.parse_args()
    for method in arguments.methods:
        settings = options(arguments.root, arguments.model)
        settings['work_dir'] = str(arguments.work_dir / method)
        train(load_config(f'{method}/hmdb51_b2n', settings))


if __name__ == '__main__':
    main()
