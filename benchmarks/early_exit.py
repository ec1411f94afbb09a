"""Choose, on training clips, the lead at which `--fast` stops adding frames.

    python -m benchmarks.early_exit DATA --model siglip --frames 8 [--groups FILE]

Every frame is encoded once, as `--fast` does, and stored, and each lead is then replayed on those.
"""

import argparse

import numpy as np
import torch

from benchmarks.features import stored_clips
from mmovar.cli import model_options
from mmovar.encoding.clips import exit_early
from mmovar.tasks.intervals import accuracy

LEADS = (0, 1, 1.25, 1.5, 1.75, 2, 3, np.inf)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    model_options.add_data(parser)
    model_options.add_model(parser, runs=False)
    flags = parser.parse_args()
    videos, groups, *_ = model_options.data_of(flags, empty_classes=True)
    predictor = model_options.predictor_of(flags, device='cpu', fast=True)
    clips, text = stored_clips(predictor, videos.files), predictor.embed(videos.classes)
    by_all = np.array([int(predictor.scores(it.features(), text)[0].argmax()) for it in clips])
    print(f'{len(clips)} clips. With all frames: {accuracy(by_all == videos.labels, groups)}')
    print('| Lead | Frames | As with all frames (%) | Top-1 |')
    for lead in LEADS:
        found = [exit_early(clip, text, 1, lead) for clip in clips]
        counts = [count for count, _ in found]
        best = np.array([int(logits.argmax()) for _, logits in found])
        print(
            f'| {lead} | {np.mean(counts):.2f} | {100 * np.mean(best == by_all):.1f} '
            f'| {accuracy(best == videos.labels, groups)} |'
        )


if __name__ == '__main__':
    main()
