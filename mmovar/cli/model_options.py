"""The arguments for a model, and for the labels or the labelled videos that it is given."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mmovar
from mmovar.cli.options import count
from mmovar.cli.startup import import_libraries
from mmovar.errors import InputError

if TYPE_CHECKING:
    from mmovar.catalog.lists.classes import ClassSource
    from mmovar.tasks.labelled import Labelled
    from mmovar.tasks.light_predictor import LightPredictor
    from mmovar.tasks.predictor import Predictor

_SETTINGS = (
    'model', 'frames', 'crop', 'prompt', 'clip', 'clip_architecture', 'shortlist', 'device', 'fast',
    'zones', 'zoom',
)  # fmt: skip
READING = 'root', 'classes', 'first_label', 'columns', 'fps', 'group', 'groups'


def add_model(parser: argparse.ArgumentParser, *, runs: bool = True, several: bool = False) -> None:
    """Add the choice of a model or of ``several``, and for a command that ``runs`` it, how."""
    group, more = parser.add_argument_group('model'), '; repeat it to compare' * several
    group.add_argument(
        '--model',
        '--checkpoint',
        action='append' if several else 'store',
        help='clip (the default), siglip, siglip2, pe-core, xclip-towers, xclip, a name on the '
        f"Hugging Face hub, a model's folder, or an mmovar checkpoint{more}",
    )
    group.add_argument(
        '--frames', type=count, metavar='N', help="the frames in a clip, if not the model's number"
    )
    group.add_argument(
        '--crop', action='store_true', help="show a pre-trained model only the picture's centre"
    )
    if runs:
        add_regions(group)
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


def add_regions(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        '--zone',
        dest='zones',
        action='append',
        metavar='L,T,R,B',
        help="look only here: a box or a polygon's corners, in shares of the picture; repeatable",
    )
    parser.add_argument(
        '--zoom',
        nargs='?',
        const='motion',
        metavar='TILES',
        help='also look closely at what moves, or at tiles such as 3x2',
    )


def add_fast(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        '--fast',
        action='store_true',
        help='encode fewer frames, in fewer bits, for nearly the same answers much sooner',
    )


def predictor_of(arguments: argparse.Namespace, **settings: Any) -> 'Predictor':
    """Load the model of :func:`add_model`. The ``settings`` take the place of its flags."""
    import_libraries()
    flags = {name: value for name, value in vars(arguments).items() if name in _SETTINGS}
    return mmovar.Predictor(**flags | settings)


def lightest_predictor(arguments: argparse.Namespace) -> 'Predictor | LightPredictor':
    # Only the hub knows what a revision such as main is now.
    if not arguments.fast or arguments.modules or '@' in (arguments.model or ''):
        return predictor_of(arguments)
    from mmovar.tasks.light_predictor import LightPredictor

    flags = {name: getattr(arguments, name) for name in _SETTINGS}
    return LightPredictor(lambda: predictor_of(arguments), **flags)


def add_fps(parser: argparse._ActionsContainer) -> None:
    parser.add_argument('--fps', type=float, help='the rate of any folders of frames')


def find_all(names: Sequence[str]) -> list[str]:
    """Return the videos that are named, and those in the folders that are."""
    from mmovar.video.addresses import is_address, without_secrets
    from mmovar.video.finding import videos_at

    videos = [video for name in names for video in videos_at(name)]
    return [without_secrets(video) if is_address(video) else video for video in videos]


def add_labels(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('labels', 'By default, those that the model was fitted on.')
    source = group.add_mutually_exclusive_group()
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
        metavar='TEMPLATE',
        help="such as 'a video of {name}.', or name for none; by default the model's",
    )


def labels_of(arguments: argparse.Namespace) -> 'ClassSource | None':
    """Return the labels of :func:`add_labels`. Mistakes show before the model is loaded."""
    from mmovar.catalog import Vocabulary, get_benchmark
    from mmovar.catalog.lists.classes import read_classes
    from mmovar.video import VIDEO_SUFFIXES
    from mmovar.video.addresses import is_address

    if arguments.labels_file:
        return read_classes(arguments.labels_file)
    if (labels := arguments.labels) is None:
        if not Path(arguments.model or '').is_file():
            raise InputError('Say what to look for, with --labels or --labels-file.')
        return None
    if any(map(is_address, labels)):
        raise InputError('An address would be a label. Put it before --labels.')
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


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'data',
        type=Path,
        metavar='DATA',
        help='a folder of class folders, a list of videos, or with --events, recordings',
    )
    data = parser.add_argument_group('data')
    data.add_argument(
        '--root',
        type=Path,
        metavar='FOLDER',
        help="where a list's paths start; by default, its own",
    )
    data.add_argument(
        '--classes',
        metavar='FILE',
        help="a label file, or a benchmark's name; by default the folders' or the list's names",
    )
    data.add_argument('--first-label', type=int, metavar='N', help="a list's first class's number")
    add_columns(data)
    add_fps(data)
    grouping = data.add_mutually_exclusive_group()
    grouping.add_argument(
        '--group',
        metavar='REGEX',
        help='videos whose paths give the same match are one group, such as a person or a source',
    )
    grouping.add_argument('--groups', type=Path, metavar='FILE', help="a table of videos' groups")


def add_columns(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        '--columns', help="a table's titles, as video=TITLE,start=TITLE,end=TITLE,label=TITLE"
    )


def data_of(arguments: argparse.Namespace, empty_classes: bool = False) -> 'Labelled':
    """Read the videos of :func:`add_data`. Mistakes show before the model is loaded."""
    from mmovar.tasks.labelled import read_labelled

    return read_labelled(arguments.data, empty_classes=empty_classes, **given(arguments, READING))


def given(arguments: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    """Return those of these flags that were used."""
    flags = {name: getattr(arguments, name) for name in names}
    return {name: it for name, it in flags.items() if it is not False and it not in (None, [])}


def add_words(parser: argparse._ActionsContainer, action: str = 'extend') -> None:
    parser.add_argument(
        '--words',
        nargs='+',
        action=action,
        default=[],
        metavar='CLASS=WORDS',
        help='what classes mean, such as fall="lying on the floor", or a JSON file of that',
    )
