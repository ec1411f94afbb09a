"""Choose, on training clips, the lead at which `--fast` stops adding frames.

    python benchmarks/settling.py DATA --model siglip --frames 8 [--groups FILE]

Every frame is encoded once in int8 and stored, and each lead is then replayed on those.
"""

import argparse

import numpy as np
import torch

from mmovar.cli import data_options, inference_options
from mmovar.evaluation.intervals import accuracy
from mmovar.inference.fast.settling import GradualClip, order_of
from mmovar.inference.frames import combine
from mmovar.inference.scorer import Scorer
from mmovar.inference.stored_features import stored_features
from mmovar.video import VideoError

LEADS = (0, 1, 1.25, 1.5, 1.75, 2, 3, np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data_options.add_data(parser)
    inference_options.add_model(parser, runs=False)
    flags = parser.parse_args()
    videos, groups = data_options.data_of(flags, empty_classes=True)
    scorer = Scorer(inference_options.model_of(flags), 'cpu', fast=True)
    frames, (_, text) = scorer.clips.num_frames, scorer.embed(videos.classes)
    clips = []
    for features in stored_features(scorer, videos.files):
        if isinstance(features, VideoError):
            raise features
        seen = combine([features], lambda part: part[:, list(order_of(frames))])
        clips.append(GradualClip(scorer.recognizer, frames, torch.empty(0), seen))

    def best_labels(counts: list[int]) -> np.ndarray:
        firsts = (clip.first(count) for clip, count in zip(clips, counts, strict=True))
        return np.array([int(scorer.probabilities(each, text, 1).argmax()) for each in firsts])

    by_all = best_labels([frames] * len(clips))
    print(f'{len(clips)} clips\n| Lead | Frames | As with all frames (%) | Top-1 |')
    for lead in LEADS:
        counts = [clip.frames_needed(text, lead) for clip in clips]
        best = best_labels(counts)
        print(
            f'| {lead} | {np.mean(counts):.2f} | {100 * np.mean(best == by_all):.1f} '
            f'| {accuracy(best == videos.labels, groups)} |'
        )


if __name__ == '__main__':
    main()
