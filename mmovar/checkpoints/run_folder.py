"""The checkpoints in a run's work directory, and which of them a training or a test takes."""

from pathlib import Path
from typing import NamedTuple

from mmovar.checkpoints.files import read_checkpoint
from mmovar.errors import WeightsError

LAST_CHECKPOINT = 'last_checkpoint'
BEST_CHECKPOINT = 'best.pth'
LATEST = 'auto'


class Start(NamedTuple):
    """The checkpoint that a run loads, if any, and whether it goes on from that one's step."""

    path: str | None
    resumes: bool


def starting_point(folder: str | Path, resume: bool | str | None, load_from: str | None) -> Start:
    """Decide what a run begins from.

    ``resume`` is a config's own flag, or that of ``--resume``: a file, or ``LATEST``, for which
    ``load_from`` stands only until the run has a checkpoint.
    """
    if isinstance(resume, str) and resume != LATEST:
        return Start(resume, True)
    latest = last_checkpoint(folder) if resume == LATEST or (resume and not load_from) else None
    if latest:
        return Start(str(latest), True)
    return Start(str(load_from) if load_from else None, bool(load_from) and resume is True)


def epoch_checkpoints(folder: str | Path) -> dict[int, Path]:
    """Return the checkpoints at the ends of epochs, by epoch, the earliest first."""
    return _numbered(folder, 'epoch_')


def last_checkpoint(folder: str | Path) -> Path | None:
    """Return the newest whole checkpoint, also after the folder was moved or copied in part."""
    pointer = Path(folder, LAST_CHECKPOINT)
    if pointer.is_file() and (name := Path(pointer.read_text().strip()).name):
        return Path(folder, name)
    # A step's file may be older than the last epoch's, and an epoch's only costs steps done again.
    found = epoch_checkpoints(folder) or _numbered(folder, 'step_') or _numbered(folder, 'iter_')
    return found[max(found)] if found else None


def tested_checkpoints(path: Path, average_from: int | None) -> list[Path]:
    """Return a file itself, or a run's last checkpoint, its best, or those to average."""
    if not path.is_dir():
        return [path]
    last, epochs = last_checkpoint(path), epoch_checkpoints(path)
    if last is None:
        raise WeightsError(f'{path} holds no finished run. Name a checkpoint file.')
    meta = read_checkpoint(last).meta
    done, planned = meta['epoch'], meta.get('max_epochs', 0)
    if done < planned:
        raise WeightsError(
            f'The run in {path} has finished {done} of {planned} epochs. Continue it with '
            '--resume, or name a checkpoint file.'
        )
    if (path / BEST_CHECKPOINT).is_file():
        return [path / BEST_CHECKPOINT]
    wanted = range(min(average_from or done, done), done + 1)
    if missing := [epoch for epoch in wanted if epoch not in epochs]:
        raise WeightsError(f'{path} lacks epoch_{missing[0]}.pth, which the recipe averages.')
    return [epochs[epoch] for epoch in wanted]


def own_checkpoints(path: Path) -> list[Path]:
    """As :func:`tested_checkpoints`, by the recipe that the run was trained with."""
    last = last_checkpoint(path) if path.is_dir() else None
    meta = read_checkpoint(last).meta if last else dict(average_from=None)
    if 'average_from' not in meta:
        raise WeightsError(f"The run in {path} doesn't say which epochs count. Name their files.")
    return tested_checkpoints(path, meta['average_from'])


def _numbered(folder: str | Path, prefix: str) -> dict[int, Path]:
    numbers = {path.stem.removeprefix(prefix): path for path in Path(folder).glob(f'{prefix}*.pth')}
    return dict(sorted((int(n), path) for n, path in numbers.items() if n.isdecimal()))
