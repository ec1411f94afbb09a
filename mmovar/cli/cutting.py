"""``--cut``, which writes the moments that a command found as videos."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mmovar.cli.terminal import note, progress
from mmovar.errors import InputError, MmovarError
from mmovar.store.atomic import LONGEST_NAME_PART, check_outputs, name_part

if TYPE_CHECKING:
    from mmovar.tasks.results import Event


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


def cut(folder: Path | None, events: Sequence['Event'], with_video: bool = False) -> int:
    """Write each event as a video, if there is a folder, and return the exit status."""
    if not (folder and events):
        return 0
    written, digits = 0, len(str(len(events)))
    with progress('Cutting', len(events)) as show:
        for number, event in enumerate(events, start=1):
            video = Path(event.video).stem * (with_video or not event.label)
            words = name_part(f'{video} {event.label}')
            try:
                event.cut(
                    folder
                    / f'{number:0{digits}}_{words[:LONGEST_NAME_PART]}_{event.start:.1f}s.mp4'
                )
                written += 1
            except MmovarError as error:
                note(f'error: {error}')
            show(number / len(events))
    if written:
        note(f'Wrote {written:,} video(s) in {folder}')
    return int(written < len(events))
