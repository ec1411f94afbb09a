"""Measure models and wordings on your own labelled videos or recordings."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import mmovar
from mmovar.cli import event_options, model_options
from mmovar.cli.startup import import_libraries
from mmovar.cli.terminal import note, print_table, progress, results_stream
from mmovar.store.atomic import check_outputs

if TYPE_CHECKING:
    from mmovar.tasks.evaluate.events import EventEvaluation
    from mmovar.tasks.evaluate.results import ClassResult, Evaluation

_WORDINGS = 'words', 'prompts', 'descriptions'
_OF_CLIPS, _OF_EVENTS = ('precision', 'recall', 'independent'), ('within', *event_options.JUDGING)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_data(parser)
    model_options.add_model(parser, several=True)
    model_options.add_fast(parser)
    wordings = parser.add_argument_group(
        'wordings', "Each use of these flags adds a wording, beside the classes' own names."
    )
    model_options.add_words(wordings, 'append')
    wordings.add_argument(
        '--prompt',
        dest='prompts',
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
        '--precision', type=float, metavar='SHARE', help='the precision to reach (0.9)'
    )
    wanted.add_argument('--recall', type=float, metavar='SHARE', help='or the recall to reach')
    thresholds.add_argument(
        '--independent',
        action='store_true',
        help='take thresholds, AUC and curves from the score of `predict --independent`',
    )
    event_options.add_judging(event_options.add_events(parser))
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
        data, settings = event_options.data_of(arguments, _OF_CLIPS, _OF_EVENTS, empty_classes=True)
        import_libraries()
        names, settings = (
            arguments.model or [None],
            settings | model_options.given(arguments, _WORDINGS),
        )
        models = (model_options.predictor_of(arguments, model=it) for it in dict.fromkeys(names))
        with progress(
            'Scoring videos', len(data.each if arguments.events else data.groups)
        ) as show:
            evaluation: Any = mmovar.evaluate(data, models, progress=show, **settings)
        for video, cause in evaluation.unreadable.items():
            note(f'error: {video}: {cause} It is left out.')
        if count := evaluation.fitted_on:
            note(f'Left out {count:,} videos, since a model was fitted on them or on their group.')
        if arguments.json:
            print(json.dumps(evaluation.to_dict(), indent=2), file=stream)
        else:
            (_print_events if arguments.events else _print_tables)(evaluation, stream)
        if arguments.report:
            with progress('Writing clips, in percent', 100) as show:
                page = evaluation.write_report(arguments.report, str(arguments.data), show)
            note(f'Wrote {page}')
    return 1 if evaluation.unreadable else 0


def _print_tables(evaluation: 'Evaluation', stream: TextIO) -> None:
    """The comparison comes last, where a terminal leaves it in view."""
    wanted = f'Threshold for {evaluation.wanted.measure} {100 * evaluation.wanted.share:g}'
    header = 'Class', 'Videos', 'Precision', 'Recall', 'AUC', wanted, 'Its precision', 'Its recall'
    for trial in evaluation.trials:
        print_table(stream, f'{trial.model}, {trial.wording}', header, map(_cells, trial.classes))
    print_table(
        stream,
        f'{evaluation.videos:,} videos in {evaluation.groups:,} groups; '
        'percentages, with 95% intervals',
        ['Model', 'Wording', 'Top-1', 'Mean class accuracy', 'Mean AUC', 'Gain on the first'],
        (
            [it.model, it.wording, it.top1, it.mean_class_accuracy, _percent(it.mean_auc), it.gain]
            for it in evaluation.trials
        ),
        texts=2,
    )


def _print_events(evaluation: 'EventEvaluation', stream: TextIO) -> None:
    for trial in evaluation.trials:
        print_table(
            stream,
            f'{trial.model}, {trial.wording}: events found / false alarms, at each threshold',
            ['Label', *(f'{it.threshold:g}' for it in next(iter(trial.trade_off.values())))],
            (
                [label, *(f'{it.found} / {it.false_alarms}' for it in row)]
                for label, row in trial.trade_off.items()
            ),
        )
    rows = {f'{trial.model}, {trial.wording}': trial.labels for trial in evaluation.trials}
    event_options.print_results(stream, evaluation.recordings, evaluation.seconds, rows)


def _cells(result: 'ClassResult') -> list[object]:
    shares = map(_percent, (result.precision, result.recall, result.auc))
    row: list[object] = [result.name, result.videos, *shares, None, None, None]
    if found := result.threshold:
        row[-3:] = found.score, _percent(found.precision), _percent(found.recall)
    return row


def _percent(share: float | None) -> str | None:
    return None if share is None else f'{100 * share:.1f}'
