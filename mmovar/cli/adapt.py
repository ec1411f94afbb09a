"""Fit a model to your own labelled videos, in seconds once they are encoded."""

import argparse
import json

import mmovar
from mmovar.cli import model_options
from mmovar.cli.options import add_output
from mmovar.cli.terminal import note, print_table, printable, progress, results_stream
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_data(parser)
    model_options.add_words(parser)
    model_options.add_model(parser)
    add_output(parser)
    parser.add_argument('--json', action='store_true', help='print JSON in place of a table')


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.output], suffixes.CHECKPOINT)
    if arguments.shortlist is not None:
        raise InputError("--shortlist is for SimVA's volume, which isn't adapted. Leave it out.")
    with results_stream() as stream:
        data, predictor = model_options.data_of(arguments), model_options.predictor_of(arguments)
        if predictor.description.parts['head']['type'] == 'mmovar.AdaptedHead':
            note('This model is adapted already. Its fit is replaced, starting from zero-shot.')
        with progress('Encoding videos', len(data.groups)) as show:
            result = mmovar.adapt(data, predictor, words=arguments.words, progress=show)
        for video, cause in result.unreadable.items():
            note(f'error: {video}: {cause} It is left out.')
        if lone := result.lone_classes:
            note(
                f'warning: {len(lone)} of the classes, such as {lone[0]!r}, have all their videos '
                'in one group. Held out, they leave nothing to learn from, so they count as they '
                'do zero-shot. Add videos from other groups.'
            )
        result.save(arguments.output)
        if arguments.json:
            print(json.dumps(result.to_dict(), indent=2), file=stream)
        else:
            print_table(
                stream,
                f'{result.videos:,} videos of {len(result.classes):,} classes in {result.groups:,} '
                'groups, each held out in turn; percentages, with 95% intervals',
                ['', 'Top-1', 'Mean class accuracy'],
                [
                    ['Zero-shot', result.before.top1, result.before.mean_class_accuracy],
                    ['Adapted', result.after.top1, result.after.mean_class_accuracy],
                    ['Gain', result.gain],
                ],
            )
            which = 'adapted model' if result.adapted else 'zero-shot model, which is no worse,'
            print(printable(f'Wrote the {which} to {arguments.output}'), file=stream)
    return 1 if result.unreadable else 0
