"""Measure models and wordings on your own labelled videos."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mmovar.cli import data_options, inference_options
from mmovar.cli.evaluation_tables import print_tables
from mmovar.cli.options import check_outputs
from mmovar.cli.terminal import note, progress, results_stream
from mmovar.errors import InputError

if TYPE_CHECKING:
    from mmovar.adaptation.evaluation import Wording
    from mmovar.adaptation.evaluation_results import Evaluation

# Below this, resampling has too little to draw from.
_FEW_GROUPS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data_options.add_data(parser)
    inference_options.add_model(parser, several=True)
    inference_options.add_fast(parser)
    wordings = parser.add_argument_group(
        'wordings', "Each use of these flags adds a wording, beside the classes' own names."
    )
    data_options.add_words(wordings, 'append')
    wordings.add_argument(
        '--prompt',
        action='append',
        default=[],
        metavar='TEMPLATE',
        help="in place of the model's: a preset such as photo, or 'a video of {name}.'",
    )
    wordings.add_argument(
        '--descriptions',
        type=Path,
        action='append',
        default=[],
        metavar='FILE',
        help='JSON: a sentence for each class',
    )
    thresholds = parser.add_argument_group("each class's threshold")
    wanted = thresholds.add_mutually_exclusive_group()
    wanted.add_argument(
        '--precision', type=float, default=0.9, metavar='SHARE', help='the precision to reach (0.9)'
    )
    wanted.add_argument('--recall', type=float, metavar='SHARE', help='or the recall to reach')
    thresholds.add_argument(
        '--independent',
        action='store_true',
        help='take thresholds, AUC and curves from the score of `predict --independent`',
    )
    parser.add_argument('--json', action='store_true', help='print JSON in place of tables')
    parser.add_argument(
        '-o',
        '--report',
        type=Path,
        metavar='FOLDER',
        help='write a page with the confusion matrix, the curves, and the mistakes as clips',
    )


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.report] if arguments.report else [])
    with results_stream() as stream:
        videos, groups = data_options.data_of(arguments, empty_classes=True)
        if len(videos.classes) == 1:
            raise InputError(
                f'{arguments.data} has only the class {videos.classes[0]!r}, so nothing can be '
                'wrong. Add a class of other videos.'
            )
        from mmovar.adaptation.evaluation import evaluate, score_videos
        from mmovar.adaptation.evaluation_results import Wanted

        wordings = _wordings(arguments, videos.classes)
        wanted = Wanted('precision', arguments.precision)
        if arguments.recall is not None:
            wanted = Wanted('recall', arguments.recall)
        scored = []
        for model in dict.fromkeys(arguments.model or [None]):
            name = (model or arguments.clip or 'clip') + ' --fast' * arguments.fast
            scorer = inference_options.load_scorer(arguments, model)
            with progress(f'Scoring videos with {name}', len(videos.files)) as show:
                scored += score_videos(name, scorer, videos.files, wordings, show)
            del scorer  # Two models may not fit in memory together.
        evaluation = evaluate(videos, groups, scored, wanted, arguments.independent)
        _warn(evaluation)
        if arguments.json:
            print(json.dumps(evaluation.to_dict(), indent=2), file=stream)
        else:
            print_tables(evaluation, stream)
        if arguments.report:
            _report(evaluation, str(arguments.data), arguments.report)
    return 1 if evaluation.unreadable else 0


def _wordings(arguments: argparse.Namespace, classes: Sequence[str]) -> list['Wording']:
    from mmovar.adaptation.evaluation import Wording
    from mmovar.catalog.lists.classes import is_benchmark

    # A benchmark's name brings its descriptions along.
    names = arguments.classes if is_benchmark(arguments.classes) else classes
    wordings = [Wording('class names', names)]
    for number, given in enumerate(arguments.words, start=1):
        name = given[0] if len(given) == 1 else f'words {number}'
        wordings.append(Wording(name, data_options.words_of(given, classes)))
    wordings += [Wording(prompt, names, prompt=prompt) for prompt in arguments.prompt]
    wordings += [Wording(str(path), names, descriptions=path) for path in arguments.descriptions]
    return wordings


def _warn(evaluation: 'Evaluation') -> None:
    for video, cause in evaluation.unreadable.items():
        note(f'error: {video}: {cause} It is left out.')
    if evaluation.groups < min(_FEW_GROUPS, len(evaluation.labels)):
        note(f'warning: with so few groups ({evaluation.groups}), the intervals are too narrow.')


def _report(evaluation: 'Evaluation', title: str, folder: Path) -> None:
    from mmovar.adaptation.report import PAGE, videos_to_show, write_report

    with progress('Writing clips', len(videos_to_show(evaluation))) as show:
        write_report(evaluation, title, folder, show)
    note(f'Wrote {folder / PAGE}')
