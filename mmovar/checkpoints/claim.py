"""Keep one training from overwriting another's checkpoints."""

import errno
import fcntl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmovar.checkpoints.run_folder import last_checkpoint
from mmovar.errors import InputError

_LOCK = '.training.lock'


@contextmanager
def sole_training(folder: str | Path) -> Iterator[None]:
    """Hold a work directory against other processes, until the block or the process ends."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with Path(folder, _LOCK).open('a') as file:
        try:
            # Unlike flock, this isn't inherited by loader workers, which outlive a kill.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise InputError(
                    f'Another training is running in {folder}. Wait for it to end, or choose '
                    'another --work-dir.'
                ) from error
            warnings.warn(
                f"{folder} can't be locked ({error.strerror}). Start no other training in it.",
                stacklevel=1,
            )
        yield


def refuse_earlier_run(folder: str | Path) -> None:
    if last_checkpoint(folder):
        way_out = 'Continue it with --resume, or choose'
    elif any(Path(folder).glob('best*.pth')):
        way_out = "Only its best checkpoint is left, which can't be resumed. Choose"
    else:
        return
    raise InputError(f'{folder} holds an earlier run. {way_out} another --work-dir.')
