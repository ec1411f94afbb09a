"""Say what videos show, in your own words."""

import argparse
import csv
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mmovar.atomic import replacing
from mmovar.cli.inference_options import add_labels, add_model, count, labels_of
from mmovar.cli.options import check_outputs
from mmovar.cli.terminal import note, print_bars, printable, progress, results_stream
from mmovar.errors import InputError

if TYPE_CHECKING:
    from mmovar.inference.predictor import LabelScore

_STANDARD_OUTPUT = Path('-')
# Where a cell starts, also for a spreadsheet that splits at semicolons, and a formula would.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@])')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'videos', nargs='+', metavar='VIDEO_OR_FOLDER', help='folders are searched at any depth'
    )
    add_labels(parser)
    add_model(parser)
    parser.add_argument('--top-k', type=count, default=5, help='labels for each video (5)')
    parser.add_argument('--batch-size', type=count, default=4, help='videos at a time (4)')
    form = parser.add_mutually_exclusive_group()
    form.add_argument('--json', action='store_true', help='print one line of JSON for each video')
    form.add_argument(
        '--csv',
        nargs='?',
        type=Path,
        const=_STANDARD_OUTPUT,
        metavar='FILE',
        help='write a table, to standard output if no file is named',
    )


def run(arguments: argparse.Namespace) -> int:
    videos, labels = _find_all(arguments.videos), labels_of(arguments)
    if arguments.csv not in (None, _STANDARD_OUTPUT):
        check_outputs([arguments.csv])
    if labels == tuple(arguments.labels or ())[:1]:
        note('warning: a single label always scores 100%. Add others for it to compete with.')
    failures = 0
    with results_stream() as stdout, _destination(arguments.csv, stdout) as stream:
        from mmovar import Predictor
        from mmovar.video import VideoError

        results = Predictor(
            arguments.checkpoint,
            clip=arguments.clip,
            clip_architecture=arguments.clip_architecture,
            shortlist=arguments.shortlist,
            device=arguments.device,
        ).predict_many(
            videos,
            labels,
            descriptions=arguments.descriptions,
            top_k=arguments.top_k,
            batch_size=arguments.batch_size,
        )
        write = _write_json if arguments.json else _write_csv if arguments.csv else _write_bars
        if arguments.csv:
            stream.write('video,rank,label,score,error\n')
        # On a terminal, the results themselves show the progress.
        with progress('Predicting videos', len(videos), bar=not stream.isatty()) as show:
            for done, (video, result) in enumerate(zip(videos, results, strict=True), start=1):
                if isinstance(result, VideoError):
                    failures += 1
                    note(f'error: {result}')
                    write(stream, video, (), result.cause)
                else:
                    write(stream, video, result.ranking, None)
                stream.flush()
                show(done)
    if failures and len(videos) > 1:
        note(f"{failures} of {len(videos)} videos couldn't be read.")
    return 1 if failures else 0


def _find_all(names: Sequence[str]) -> list[str]:
    from mmovar.video import find_videos

    videos: list[str] = []
    for name in names:
        found = find_videos(name) if os.path.isdir(name) else [name]  # noqa: PTH112
        if not found:
            raise InputError(f'{name} holds no videos, such as .mp4 files. Name another folder.')
        videos += map(str, found)
    return videos


@contextmanager
def _destination(path: Path | None, stdout: TextIO) -> Iterator[TextIO]:
    if path is None or path == _STANDARD_OUTPUT:
        yield stdout
        return
    # Excel reads UTF-8 only after a byte-order mark.
    with replacing(path) as partial, partial.open('w', encoding='utf-8-sig') as file:
        yield file
    note(f'Wrote {path}')


def _write_bars(
    stream: TextIO, video: str, ranking: Sequence['LabelScore'], error: str | None
) -> None:
    if not error:
        print_bars(stream, video, ranking)


def _write_json(
    stream: TextIO, video: str, ranking: Sequence['LabelScore'], error: str | None
) -> None:
    outcome = dict(error=error) if error else dict(predictions=[s._asdict() for s in ranking])
    print(json.dumps(dict(video=video, **outcome)), file=stream)


def _write_csv(
    stream: TextIO, video: str, ranking: Sequence['LabelScore'], error: str | None
) -> None:
    table = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator='\n')
    if error:
        table.writerow([_as_text(video), '', '', '', _as_text(error)])
    for place, (label, score) in enumerate(ranking, start=1):
        table.writerow([_as_text(video), place, _as_text(label), score, ''])


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return _FORMULA_START.sub("'", printable(cell))
