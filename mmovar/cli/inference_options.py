"""The arguments that the commands which take a model share."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mmovar.cli.startup import import_libraries
from mmovar.errors import InputError

if TYPE_CHECKING:
    from mmovar.catalog.lists.classes import ClassSource
    from mmovar.inference.loading import LoadedModel
    from mmovar.inference.scorer import Scorer

PICTURE_SUFFIXES = ('.png', '.jpg', '.svg', '.pdf')


def add_model(
    parser: argparse.ArgumentParser, *, clip: bool = True, runs: bool = True, several: bool = False
) -> None:
    """Add the choice of model, which may be ``clip``, and for a command that ``runs`` it, how."""
    group = parser.add_argument_group('model')
    kinds = (
        'clip (the default), siglip, siglip2, pe-core, xclip-towers, xclip, a name on the '
        "Hugging Face hub, a model's folder, or an mmovar checkpoint"
    )
    group.add_argument(
        '--model',
        '--checkpoint',
        action='append' if several else 'store',
        required=not clip,
        help=(kinds if clip else 'an mmovar checkpoint') + '; repeat it to compare' * several,
    )
    group.add_argument(
        '--frames', type=count, metavar='N', help="the frames in a clip, if not the model's number"
    )
    parser.set_defaults(clip=None, clip_architecture=None, label_prompt=None, fast=False)
    if clip:
        group.add_argument(
            '--clip',
            metavar='WEIGHTS',
            help="in place of --model, a file of open_clip's weights, or its tag for them",
        )
        group.add_argument(
            '--clip-architecture', metavar='NAME', help='theirs, if not ViT-B-16-quickgelu'
        )
    if runs:
        group.add_argument(
            '--shortlist',
            type=float,
            metavar='COVERAGE',
            help="SimVA scores only the labels that cover this share of CLIP's probability: 0.99",
        )
        group.add_argument('--device', help='such as cpu or cuda:1; by default a GPU, if any')


def add_fast(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--fast',
        action='store_true',
        help='encode fewer frames, in fewer bits, for nearly the same answers much sooner',
    )


def model_of(arguments: argparse.Namespace, model: str | None = None) -> 'LoadedModel':
    """Load the model of :func:`add_model`, or this one of several."""
    import_libraries()
    from mmovar.inference.loading import load_model

    named = arguments.model if model is None else model
    return load_model(
        named,
        arguments.clip,
        arguments.clip_architecture,
        frames=arguments.frames,
        prompt=arguments.label_prompt,
    )


def load_scorer(
    arguments: argparse.Namespace, model: str | None = None, keeps_labels: bool = True
) -> 'Scorer':
    loaded = model_of(arguments, model)
    from mmovar.inference.scorer import Scorer

    return Scorer(loaded, arguments.device, arguments.shortlist, arguments.fast, keeps_labels)


def add_labels(parser: argparse.ArgumentParser, required: bool = True) -> None:
    group = parser.add_argument_group('labels')
    source = group.add_mutually_exclusive_group(required=required)
    source.add_argument(
        '--labels',
        nargs='+',
        action='extend',
        metavar='LABEL',
        help='actions in your own words, or one of k400, k600, hmdb51, ucf101 and ssv2',
    )
    source.add_argument(
        '--labels-file', type=Path, metavar='FILE', help='one label a line, a table, or JSON'
    )
    group.add_argument(
        '--descriptions', type=Path, metavar='FILE', help='JSON: a sentence for each label'
    )
    group.add_argument(
        '--prompt',
        dest='label_prompt',
        metavar='TEMPLATE',
        help="such as 'a video of {name}.', or name for none; by default the model's",
    )


def labels_of(arguments: argparse.Namespace) -> 'ClassSource':
    """Return the labels of :func:`add_labels`. Mistakes show before the model is loaded."""
    from mmovar.catalog import get_benchmark
    from mmovar.catalog.lists.classes import read_classes
    from mmovar.structures import Vocabulary
    from mmovar.video import VIDEO_SUFFIXES

    if arguments.labels_file:
        return read_classes(arguments.labels_file)
    labels = arguments.labels
    if len(labels) == 1:
        with suppress(InputError):
            return get_benchmark(labels[0]).name
        if labels[0].lower().endswith(('.txt', '.csv', '.tsv', '.json')):
            raise InputError(f'--labels takes the labels themselves. Use --labels-file {labels[0]}')
        if ',' in labels[0] or ';' in labels[0]:
            raise InputError(
                f'{labels[0]!r} would be a single label. Separate labels by blanks, as in '
                '--labels "riding a bike" swimming.'
            )
    if videos := [label for label in labels if label.lower().endswith(VIDEO_SUFFIXES)]:
        raise InputError(f'{videos[0]} would be a label. Put videos before --labels.')
    return Vocabulary(read_classes(labels).names).names


def count(text: str) -> int:
    """An argument's type: a whole number from 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'{text!r} is not a whole number of at least 1')
    return int(text)


def add_outputs(
    parser: argparse.ArgumentParser, suffixes: Sequence[str], required: bool = True
) -> None:
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        nargs='+',
        action='extend',
        default=[],
        required=required,
        metavar='FILE',
        help=f'the files to write, each of the kind that its suffix names: {", ".join(suffixes)}',
    )
