"""Write a video's prediction as bars, JSON or CSV."""

import csv
import json
import re
from typing import TYPE_CHECKING, TextIO, TypeAlias

from mmovar.cli.terminal import print_bars, printable
from mmovar.errors import MmovarError

if TYPE_CHECKING:
    from mmovar.inference.predictor import Prediction
    from mmovar.video import VideoError

Result: TypeAlias = 'Prediction | VideoError'
# Where a cell starts, also for a spreadsheet that splits at semicolons, and a formula would.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@])')


def write_bars(stream: TextIO, independent: bool, video: str, result: Result) -> None:
    if not isinstance(result, MmovarError):
        print_bars(stream, video, result.independent.items() if independent else result.ranking)


def write_json(stream: TextIO, video: str, result: Result) -> None:
    line: dict[str, object] = dict(video=video)
    if isinstance(result, MmovarError):
        line.update(error=result.cause)
    else:
        ranking = [each._asdict() for each in result.ranking]
        line.update(predictions=ranking, independent=result.independent)
    print(json.dumps(line), file=stream)


def write_csv(stream: TextIO, independent: bool, video: str, result: Result) -> None:
    rows: list[list[object]]
    if isinstance(result, MmovarError):
        rows = [['', '', '', _as_text(result.cause), '']]
    else:
        rows = [
            [place, _as_text(label), score, '', result.independent[label]]
            for place, (label, score) in enumerate(result.ranking, start=1)
        ]
    table = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator='\n')
    table.writerows([_as_text(video), *(row if independent else row[:-1])] for row in rows)


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return _FORMULA_START.sub("'", printable(cell))
