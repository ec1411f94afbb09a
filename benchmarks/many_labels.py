"""Time a checkpoint against Kinetics-400's labels, with `--fast` and without.

    python benchmarks/many_labels.py CHECKPOINT DATA [--clips 50]

The clips are evenly spaced in DATA. Times are CPU time on one thread, with decoding, once the model
and the labels are loaded. Top-1 is among DATA's own classes.
"""

import argparse
import time
from collections.abc import Sequence

import numpy as np
import torch

from mmovar.cli import data_options
from mmovar.evaluation.intervals import accuracy
from mmovar.inference.loading import load_model
from mmovar.inference.scorer import Scorer
from mmovar.models import TextFeatures


def run(scorer: Scorer, many: TextFeatures, own: TextFeatures, path: str) -> Sequence[float]:
    def best_label(text: TextFeatures) -> int:
        scored = features_for(text), text, 1
        scorer.independent(*scored)
        return int(scorer.probabilities(*scored).argmax())

    start = time.process_time()
    features_for = scorer.for_any_text(scorer.clips.read(path))
    among_many = best_label(many)
    return time.process_time() - start, among_many, best_label(own)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    data_options.add_data(parser)
    parser.add_argument('--clips', type=int, default=50)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    videos, groups = data_options.data_of(flags, empty_classes=True)
    chosen = np.linspace(0, len(videos.files) - 1, flags.clips).astype(int)
    scorers = [Scorer(load_model(flags.checkpoint), 'cpu', fast=fast) for fast in (False, True)]
    start = time.process_time()
    # The store keeps them exactly, so both sides can take them from there.
    texts = [scorers[1].embed(labels)[1] for labels in ('k400', videos.classes)]
    print(f'The labels took {time.process_time() - start:.1f} s.')
    rows = [
        [run(scorer, texts[0], texts[1], videos.files[index]) for scorer in scorers]
        for index in (chosen[0], *chosen)
    ]
    seconds, among_many, among_own = np.transpose(rows[1:])
    right = among_own == np.array(videos.labels)[chosen]
    print(f'{len(chosen)} clips\n| | Seconds a clip | Times sooner | The same label | Top-1 |')
    for row, name in enumerate(('Exact', '--fast')):
        print(
            f'| {name} | {seconds[row].mean():.2f} | {seconds[0].sum() / seconds[row].sum():.2f} '
            f'| {np.sum(among_many[row] == among_many[0])} '
            f'| {accuracy(right[row], np.array(groups)[chosen])} |'
        )


if __name__ == '__main__':
    main()
