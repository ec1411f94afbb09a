"""Zero-shot on one frame of each video in UCF-101's first test split, beside plain open_clip.

    python -m benchmarks.ucf101_zero_shot FRAMES [--lists DIR] [--amp] [--models clip siglip ...]

The models have their default prompt, and `--crop`, since open_clip crops the centre.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import open_clip
import torch
from PIL import Image

from benchmarks.ucf101_frames import group_of, parse
from mmovar import Predictor
from mmovar.catalog import build_vocabulary
from mmovar.catalog.lists.prepared import read_prepared
from mmovar.tasks.intervals import accuracy, gain
from mmovar.tasks.prediction import Prediction

BATCH = 16


def ours(model: str, files: Sequence[str], names: Sequence[str]) -> list[int]:
    predictor, answers = Predictor(model, frames=1, crop=True, device='cpu'), []
    for prediction in predictor.predict_many(files, names, top_k=1, batch_size=BATCH):
        assert isinstance(prediction, Prediction), prediction
        answers.append(names.index(prediction.label))
    return answers


@torch.no_grad()
def plain_open_clip(files: Sequence[str], names: Sequence[str]) -> list[int]:
    model, _, transform = open_clip.create_model_and_transforms('ViT-B-16-quickgelu', 'openai')
    prompts = [prompt for (prompt,) in build_vocabulary(names, 'photo_of').prompts]
    words, answers = model.eval().encode_text(open_clip.tokenize(prompts), normalize=True), []
    for start in range(0, len(files), BATCH):
        pixels = torch.stack([transform(Image.open(file)) for file in files[start : start + BATCH]])
        cosines = model.encode_image(pixels).double() @ words.double().T
        answers += cosines.argmax(dim=1).tolist()
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--models', nargs='+', default=['clip', 'open_clip', 'siglip', 'siglip2'])
    flags, root = parse(parser)
    listed, _ = read_prepared('ucf101', root, 'split1')
    files, names = [str(root / file) for file in listed.files], list(listed.classes)
    groups, first = list(map(group_of, files)), None
    print(f'{len(files)} frames in {len(set(groups))} groups')
    print(f'| Model | Top-1 | Gain on {flags.models[0]} |')
    for model in flags.models:
        with torch.autocast('cpu', enabled=flags.amp):
            found = (
                plain_open_clip(files, names) if model == 'open_clip' else ours(model, files, names)
            )
        correct = np.equal(found, listed.labels)
        first = correct if first is None else first
        print(
            f'| {model} | {accuracy(correct, groups)} | {gain(first, correct, groups)} |',
            flush=True,
        )


if __name__ == '__main__':
    main()
