"""Hide the tenth of a clip that `mmovar explain` marks, or a random tenth, and see what is lost.

    python -m benchmarks.occlusion DATA --model MODEL --frames N [--every 4] [--groups FILE]

Each clip is explained for its true label among all the classes. Hidden patches get the model's
mean colour. The lead is the label's logit less the mean of all the labels' logits.
"""

import argparse

import numpy as np
import torch
from einops import repeat
from torch import Tensor

from mmovar import Predictor
from mmovar.cli import model_options
from mmovar.encoding.clips import Clip
from mmovar.tasks.explain.maps import explain
from mmovar.tasks.intervals import bootstrap
from mmovar.video.source import Source

HIDDEN = 0.1


def hide(views: Tensor, values: np.ndarray, colour: Tensor) -> Tensor:
    """Cover the patches of ``[views, 3, T, h, w]`` whose ``values [T, H, W]`` are highest."""
    ranks = values.ravel().argsort().argsort().reshape(values.shape)
    rows, columns = (views.shape[at] // values.shape[at] for at in (-2, -1))
    chosen = torch.from_numpy(ranks >= round((1 - HIDDEN) * values.size))
    return torch.where(repeat(chosen, 't h w -> t (h y) (w x)', y=rows, x=columns), colour, views)


@torch.inference_mode()
def losses(
    predictor: Predictor, video: str, classes: tuple[str, ...], label: int
) -> list[list[float]]:
    """Return what the logit and the lead lose, to the marked patches and to random ones."""
    recognizer, text = predictor.recognizer, predictor.embed(classes)
    clips: dict[str, Clip] = {}
    seen = explain(predictor, Source(video), text, len(classes), clips=clips)
    (clip,) = clips.values()
    views = clip.pixels()
    assert seen.shares is not None
    marked = seen.shares[[name for name, _ in seen.ranking].index(classes[label])]
    chance = np.random.default_rng(list(views.flatten()[:64].tolist())).random(marked.shape)
    colour = recognizer.data_preprocessor.mean.round().byte()
    whole = recognizer.score(clip.features(), text)[0]
    lost = [
        whole - recognizer.score(predictor.encode([hide(views, values, colour)]), text)[0]
        for values in (marked, chance)
    ]
    return [[float(each[label]), float(each[label] - each.mean())] for each in lost]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    model_options.add_data(parser)
    model_options.add_model(parser, runs=False)
    parser.add_argument('--every', type=int, default=1, help='take one in so many clips')
    flags = parser.parse_args()
    videos, groups, *_ = model_options.data_of(flags, empty_classes=True)
    predictor, taken = model_options.predictor_of(flags), slice(None, None, flags.every)
    pairs = zip(videos.files[taken], videos.labels[taken], strict=True)
    lost = np.array([losses(predictor, file, videos.classes, label) for file, label in pairs])

    def mean(values: np.ndarray) -> str:
        found = bootstrap(lambda drawn: np.average(values, weights=drawn), len(lost), groups[taken])
        return f'{found.value:.2f} ({found.low:.2f} to {found.high:.2f})'

    print(f'{len(lost)} clips\n| What is lost | Marked | Random | Marked less three times random |')
    for name, (marked, chance) in zip(['Logit', 'Lead'], lost.transpose(2, 1, 0), strict=True):
        print(f'| {name} | {mean(marked)} | {mean(chance)} | {mean(marked - 3 * chance)} |')


if __name__ == '__main__':
    main()
