"""Choose, on training clips, the lead at which `--fast` stops adding frames.

    python benchmarks/settling.py DATA --model siglip --frames 8 [--groups FILE]

Every frame is encoded once, as `--fast` does, and stored, and each lead is then replayed on those.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import torch

from mmovar.cli import data_options, inference_options
from mmovar.evaluation.intervals import accuracy
from mmovar.inference.fast.settling import GradualClip, order_of
from mmovar.inference.frames import combine
from mmovar.inference.scorer import Scorer
from mmovar.inference.stored_features import stored_features
from mmovar.models import VideoFeatures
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

    def best_labels(features: Sequence[VideoFeatures]) -> np.ndarray:
        return np.array([int(scorer.probabilities(each, text, 1).argmax()) for each in features])

    by_all = best_labels([clip.first(frames) for clip in clips])
    print(f'{len(clips)} clips. With all frames: {accuracy(by_all == videos.labels, groups)}')
    print('| Lead | Frames | As with all frames (%) | Top-1 |')
    for lead in LEADS:
        settled = [clip.features_for(text, lead) for clip in clips]
        counts, best = [each.frames_seen for each in settled], best_labels(settled)
        print(
            f'| {lead} | {np.mean(counts):.2f} | {100 * np.mean(best == by_all):.1f} '
            f'| {accuracy(best == videos.labels, groups)} |'
        )


if __name__ == '__main__':
    main()
