"""Say what videos show, in your own words."""

import argparse
import json
from typing import TYPE_CHECKING, TextIO

from mmovar.cli import model_options as options
from mmovar.cli.options import add_csv, check_csv, count, csv_stream
from mmovar.cli.terminal import note, print_bars, progress, results_stream
from mmovar.errors import MmovarError
from mmovar.store.tables import write_rows

if TYPE_CHECKING:
    from mmovar.tasks.prediction import Prediction
    from mmovar.video import VideoError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'videos', nargs='+', metavar='VIDEO_OR_FOLDER', help='folders are searched at any depth'
    )
    options.add_labels(parser)
    options.add_model(parser)
    options.add_fast(parser)
    options.add_fps(parser)
    parser.add_argument('--top-k', type=count, default=5, help='labels for each video (5)')
    parser.add_argument('--batch-size', type=count, default=4, help='videos at a time (4)')
    parser.add_argument(
        '--independent',
        action='store_true',
        help='show a score for each label that does not depend on the other labels',
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument('--json', action='store_true', help='print one line of JSON for each video')
    add_csv(form)


def run(arguments: argparse.Namespace) -> int:
    videos, labels = options.find_all(arguments.videos), options.labels_of(arguments)
    check_csv(arguments.csv)
    failures = 0
    with results_stream() as stdout, csv_stream(arguments.csv, stdout) as stream:
        results = options.lightest_predictor(arguments).predict_many(
            videos,
            labels,
            descriptions=arguments.descriptions,
            top_k=arguments.top_k,
            fps=arguments.fps,
            batch_size=arguments.batch_size,
        )
        if arguments.csv:
            stream.write(f'video,rank,label,score,error{",independent" * arguments.independent}\n')
        # On a terminal, the results themselves show the progress.
        with progress('Predicting videos', len(videos), bar=not stream.isatty()) as show:
            for done, (video, result) in enumerate(zip(videos, results, strict=True), start=1):
                if isinstance(result, MmovarError):
                    failures += 1
                    note(f'error: {result}')
                if arguments.csv:
                    _write_rows(stream, video, result, arguments.independent)
                elif isinstance(result, MmovarError):
                    if arguments.json:
                        print(json.dumps(dict(video=video, error=result.cause)), file=stream)
                elif arguments.json:
                    print(json.dumps(result.to_dict()), file=stream)
                else:
                    own = result.independent.items()
                    print_bars(stream, video, own if arguments.independent else result.ranking)
                stream.flush()
                show(done / len(videos))
    if failures and len(videos) > 1:
        note(f"{failures} of {len(videos)} videos couldn't be read.")
    return 1 if failures else 0


def _write_rows(
    stream: TextIO, video: str, result: 'Prediction | VideoError', independent: bool
) -> None:
    rows: list[list[object]]
    if isinstance(result, MmovarError):
        rows = [['', '', '', result.cause, '']]
    else:
        rows = [
            [place, label, score, '', result.independent[label]]
            for place, (label, score) in enumerate(result.ranking, start=1)
        ]
    write_rows(stream, ([video, *(row if independent else row[:-1])] for row in rows))
