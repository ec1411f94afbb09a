"""The checkpoints in a run's work directory."""

from pathlib import Path

LAST_CHECKPOINT = 'last_checkpoint'
BEST_CHECKPOINT = 'best.pth'


def epoch_checkpoints(folder: str | Path) -> dict[int, Path]:
    """Return the checkpoints at the ends of epochs, by epoch, the earliest first."""
    numbers = {path.stem.removeprefix('epoch_'): path for path in Path(folder).glob('epoch_*.pth')}
    return dict(sorted((int(n), path) for n, path in numbers.items() if n.isdigit()))


def last_checkpoint(folder: str | Path) -> Path | None:
    """Return the newest whole checkpoint, also after the folder has been moved."""
    pointer = Path(folder, LAST_CHECKPOINT)
    return Path(folder, Path(pointer.read_text().strip()).name) if pointer.is_file() else None
