"""Find the moments in an index that match words, or an example clip."""

import argparse
import json
from pathlib import Path

from mmovar.cli.cutting import add_cut, check_cut, cut
from mmovar.cli.index import add_index, archive_of
from mmovar.cli.inference_options import count
from mmovar.cli.terminal import note, printable, results_stream
from mmovar.durations import clock
from mmovar.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('words', nargs='*', metavar='WORDS', help='such as "a person falls"')
    parser.add_argument('--like', metavar='VIDEO', help='in place of words, a clip or a segment')
    add_index(parser)
    parser.add_argument(
        '--prompt', default='name', metavar='TEMPLATE', help="such as 'a photo of {name}.'"
    )
    parser.add_argument('--top-k', type=count, default=10, help='moments to return (10)')
    parser.add_argument('--json', action='store_true', help='print a JSON line for each')
    add_cut(parser)


def run(arguments: argparse.Namespace) -> int:
    from mmovar.video import VIDEO_SUFFIXES

    words = ' '.join(arguments.words)
    if bool(words) == bool(arguments.like):
        raise InputError('Give either words, such as "a person falls", or --like VIDEO.')
    if words.lower().partition('#t=')[0].endswith(VIDEO_SUFFIXES):
        raise InputError(f'{words} would be taken as words. For an example clip, use --like.')
    check_cut(arguments.cut)
    with results_stream() as stream:
        archive = archive_of(arguments)
        if arguments.like:
            hits = archive.search_like(arguments.like, top_k=arguments.top_k)
        else:
            hits = archive.search(words, top_k=arguments.top_k, prompt=arguments.prompt)
        for hit in hits:
            line = f'{clock(hit.start)}  {clock(hit.end)}  {hit.score:6.3f}  {printable(hit.video)}'
            print(json.dumps(hit.to_dict()) if arguments.json else line, file=stream)
    if not hits:
        note(f'{arguments.index} holds no videos. Add some with mmovar index.')
    found = [(Path(hit.video).stem, hit.video, hit.start, hit.end) for hit in hits]
    return cut(arguments.cut, found) if arguments.cut else 0
