"""``--cut``, which writes the moments that a command found as videos."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from mmovar.cli.options import check_outputs
from mmovar.cli.terminal import note, progress
from mmovar.errors import InputError

_LONGEST_TITLE = 50


def add_cut(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--cut', type=Path, metavar='FOLDER', help='write each as a video, in this new folder'
    )


def check_cut(folder: Path | None) -> None:
    """Refuse, before any work, a folder in which the videos would mix with other files."""
    if folder is not None:
        if folder.is_dir() and any(folder.iterdir()):
            raise InputError(f'{folder} is not empty. Give --cut a new folder.')
        check_outputs([folder / 'video'])


def cut(folder: Path, moments: Sequence[tuple[str, str, float, float]]) -> int:
    """Write each ``(title, video, start, end)``, and return the exit status."""
    from mmovar.video import VideoError
    from mmovar.video.segments import segment_name
    from mmovar.video.writing import write_playable

    written, digits = 0, len(str(len(moments)))
    with progress('Cutting', len(moments)) as show:
        for number, (title, video, start, end) in enumerate(moments, start=1):
            words = '_'.join(re.findall(r'\w+', title))[:_LONGEST_TITLE]
            target = folder / f'{number:0{digits}}_{words}_{start:.1f}s.mp4'
            try:
                write_playable(segment_name(video, start, end), target)
                written += 1
            except VideoError as error:
                note(f'error: {error}')
            show(number)
    if written:
        note(f'Wrote {written:,} video(s) in {folder}')
    return int(written < len(moments))
