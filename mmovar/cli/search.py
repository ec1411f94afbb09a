"""Find the moments in an index that match words, or an example clip."""

import argparse
import json
from pathlib import Path

import mmovar
from mmovar.cli.cutting import add_cut, check_cut, cut
from mmovar.cli.index import add_index
from mmovar.cli.options import add_csv, check_csv, count, csv_stream
from mmovar.cli.startup import without_collecting
from mmovar.cli.terminal import note, print_event, results_stream
from mmovar.errors import InputError
from mmovar.store.tables import write_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('words', nargs='*', metavar='WORDS', help='such as "a person falls"')
    parser.add_argument('--like', metavar='VIDEO', help='in place of words, a clip or a segment')
    add_index(parser)
    parser.add_argument(
        '--prompt', default='name', metavar='TEMPLATE', help="such as 'a photo of {name}.'"
    )
    parser.add_argument('--top-k', type=count, default=10, help='moments to return (10)')
    narrowing = parser.add_argument_group('narrowing')
    narrowing.add_argument(
        '--in',
        dest='within',
        action='append',
        default=[],
        metavar='PATH',
        help='only this folder or video; repeatable',
    )
    narrowing.add_argument('--after', metavar='TIME', help='recorded from then: "2026-05-01 08:30"')
    narrowing.add_argument('--before', metavar='TIME', help='recorded until then')
    marking = parser.add_mutually_exclusive_group()
    add_marks(marking)
    marking.add_argument('--no-marks', action='store_true', help='rank by the words alone')
    form = parser.add_mutually_exclusive_group()
    form.add_argument('--json', action='store_true', help='print a JSON line for each')
    add_csv(form)
    parser.add_argument('--label', help='the label in JSON and CSV, if not the words')
    add_cut(parser)


def run(arguments: argparse.Namespace) -> int:
    from mmovar.video import VIDEO_SUFFIXES

    words = ' '.join(arguments.words)
    if bool(words) == bool(arguments.like):
        raise InputError('Give either words, such as "a person falls", or --like VIDEO.')
    if words.lower().partition('#t=')[0].endswith(VIDEO_SUFFIXES):
        raise InputError(f'{words} would be taken as words. For an example clip, use --like.')
    check_cut(arguments.cut)
    check_csv(arguments.csv)
    scope = {name: getattr(arguments, name) for name in ('top_k', 'within', 'after', 'before')}
    with results_stream() as stdout, csv_stream(arguments.csv, stdout) as stream:
        settings = {name: getattr(arguments, name) for name in ('model', 'device', 'marks')}
        with without_collecting():
            archive = mmovar.Archive(arguments.index, **settings)
        if arguments.like:
            hits = archive.search_like(arguments.like, **scope)
        else:
            hits = archive.search(
                words, prompt=arguments.prompt, marks=not arguments.no_marks, **scope
            )
            if marks := not arguments.no_marks and archive.marks.of(words):
                note(f'Ranked by {len(marks):,} mark(s). --no-marks leaves them out.')
        if hits and not any(hit.is_match for hit in hits):
            note('Nothing like it was found. These are only the closest moments.')
        if arguments.csv:
            stream.write('video,start,end,label,score\n')
        for hit in hits:
            line = hit.to_dict() | dict(label=arguments.label or hit.label)
            if arguments.csv:
                write_rows(
                    stream, [[line[key] for key in ('video', 'start', 'end', 'label', 'score')]]
                )
            elif arguments.json:
                print(json.dumps(line), file=stream)
            else:
                flags = [hit.state] * (hit.state != 'ok') + ['no match'] * (not hit.is_match)
                print_event(
                    stream,
                    hit,
                    f'{hit.score:6.3f}  {hit.video}{"".join(f"  ({it})" for it in flags)}',
                )
    if not hits:
        is_narrowed = arguments.within or arguments.after or arguments.before
        note(
            'Nothing in the index was recorded there and then.'
            if is_narrowed
            else f'{arguments.index} holds no videos. Add some with mmovar index.'
        )
    return cut(arguments.cut, [hit.model_copy(update=dict(label='')) for hit in hits])


def add_marks(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        '--marks', type=Path, metavar='DIR', help='the folder of the marks, if not INDEX.marks'
    )
