"""Fit a model to your own labelled videos, in seconds once they are encoded."""

import argparse
import json
from functools import partial
from typing import TYPE_CHECKING, TextIO

from mmovar.cli import data_options, inference_options
from mmovar.cli.options import add_output, check_outputs
from mmovar.cli.terminal import note, printable, progress, results_stream
from mmovar.errors import InputError

if TYPE_CHECKING:
    from mmovar.adaptation.fitting import Adaptation

_SUFFIXES = ('.pth', '.safetensors')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data_options.add_data(parser)
    data_options.add_words(parser)
    inference_options.add_model(parser)
    add_output(parser)
    parser.add_argument('--json', action='store_true', help='print JSON in place of a table')


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.output], _SUFFIXES)
    if arguments.shortlist is not None:
        raise InputError("--shortlist is for SimVA's volume, which isn't adapted. Leave it out.")
    with results_stream() as stream:
        videos, groups = data_options.data_of(arguments)
        words = data_options.words_of(arguments.words, videos.classes)
        from mmovar.adaptation.fitting import adapt
        from mmovar.checkpoints.files import write_checkpoint
        from mmovar.models.heads.adapted import AdaptedHead

        model = inference_options.model_of(arguments)
        if isinstance(model.recognizer.head, AdaptedHead):
            note('This model is adapted already. Its fit is replaced, starting from zero-shot.')
        encoding = partial(progress, 'Encoding videos')
        result = adapt(model, videos, groups, words, arguments.device, encoding)
        _warn(result, is_grouped=bool(arguments.group or arguments.groups))
        write_checkpoint(result.checkpoint, arguments.output)
        if arguments.json:
            print(json.dumps(result.to_dict(), indent=2), file=stream)
        else:
            _print_table(result, stream)
            which = (
                'the adapted model'
                if result.settings
                else 'the zero-shot model, which is no worse,'
            )
            print(printable(f'Wrote {which} to {arguments.output}'), file=stream)
    return 1 if result.unreadable else 0


def _warn(result: 'Adaptation', is_grouped: bool) -> None:
    for video, cause in result.unreadable.items():
        note(f'error: {video}: {cause} It is left out.')
    if lone := result.lone_classes:
        note(
            f'warning: {len(lone)} of the classes, such as {lone[0]!r}, have all their videos in '
            'one group. Held out, they leave nothing to learn from, so they count as they do '
            'zero-shot. Add videos from other groups.'
        )
    if not is_grouped:
        note(
            'If some videos share a source or a person, give --group or --groups. Otherwise the '
            'accuracy after adapting is too high.'
        )


def _print_table(result: 'Adaptation', stream: TextIO) -> None:
    print(
        f'{result.videos:,} videos of {len(result.classes):,} classes in {result.groups:,} groups, '
        'each held out in turn; percentages, with 95% intervals',
        file=stream,
    )
    for name, *cells in [
        ('', 'Top-1', 'Mean class accuracy'),
        ('Zero-shot', result.before.top1, result.before.mean_class_accuracy),
        ('Adapted', result.after.top1, result.after.mean_class_accuracy),
        ('Gain', result.gain),
    ]:
        print(f'{name:<9}', *(f'{cell!s:>23}' for cell in cells), file=stream)
