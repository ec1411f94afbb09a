"""Find the moments in an index that match words, or an example clip."""

import argparse
import json

import mmovar
from mmovar.cli.cutting import add_cut, check_cut, cut
from mmovar.cli.index import add_index
from mmovar.cli.options import count
from mmovar.cli.terminal import note, print_event, results_stream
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
        archive = mmovar.Archive(arguments.index, model=arguments.model, device=arguments.device)
        if arguments.like:
            hits = archive.search_like(arguments.like, top_k=arguments.top_k)
        else:
            hits = archive.search(words, top_k=arguments.top_k, prompt=arguments.prompt)
        for hit in hits:
            if arguments.json:
                print(json.dumps(hit.to_dict()), file=stream)
            else:
                mark = f'  ({hit.state})' * (hit.state != 'ok')
                print_event(stream, hit, f'{hit.score:6.3f}  {hit.video}{mark}')
    if not hits:
        note(f'{arguments.index} holds no videos. Add some with mmovar index.')
    return cut(arguments.cut, hits)
