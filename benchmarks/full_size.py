"""Take one training step and one prediction with the paper's SimVA, on one Kinetics-400 video.

ViT-B/16, 16 frames, M = 100 of 400 described classes in training and all 400 in prediction.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmengine.dataset import Compose, pseudo_collate
from mmengine.optim import build_optim_wrapper

from mmovar.config.loading import load_config


@contextmanager
def measured(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: {time.perf_counter() - start:.1f} s; the process's peak so far: {peak:.1f} GiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('video', type=Path, help='a video in the folder of its class')
    parser.add_argument('--weights', default='openai', help="CLIP's weights, or 'random'")
    arguments = parser.parse_args()
    config = load_config('simva/k400_zs', {'model.clip.weights': arguments.weights})
    model = init_recognizer(config, device='cpu')
    print(f'{torch.get_num_threads()} threads')

    with measured('Prediction'):
        inference_recognizer(model, str(arguments.video))

    pipeline = Compose([*config.train_dataloader.dataset.pipeline, config.test_pipeline[-1]])
    optimizer = build_optim_wrapper(model.train(), config.optim_wrapper)
    with measured('Training step'):
        item = pipeline(dict(filename=str(arguments.video)))
        sample = item['data_samples']
        sample.set_gt_label(sample.vocabulary.names.index(arguments.video.parent.name))
        logged = model.train_step(pseudo_collate([item]), optimizer)
    print({name: round(value.item(), 3) for name, value in logged.items()})


if __name__ == '__main__':
    main()
