"""The main job in miniature: write and decode a video, load it in a worker, train and test.

Each check takes an empty folder, and returns what it found and whether that passes.
"""

from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from mmovar.research.diagnosis.checks import SMALL_CLIP
from mmovar.video import read_frames, write_video

_GREYS = np.arange(20, 240, 20, dtype=np.uint8)
_PATIENCE_SECONDS = 120


def video(folder: Path) -> tuple[str, bool]:
    return _verdict(_decode(_write(folder / 'greys.mp4')))


def loader_worker(folder: Path) -> tuple[str, bool]:
    """Frames come back through shared memory, of which a container may have too little."""
    loader = DataLoader(
        [_write(folder / 'greys.mp4')],  # type: ignore[arg-type, var-annotated]
        batch_size=None,
        collate_fn=_decode,  # type: ignore[arg-type]
        num_workers=1,
        multiprocessing_context='fork',
        timeout=_PATIENCE_SECONDS,
    )
    (frames,) = loader
    return _verdict(frames)


def runner(folder: Path) -> tuple[str, bool]:
    """Take a step of a small SimVA through MMEngine's Runner, save it, and test the file."""
    # Videos can be checked even where these can't be imported.
    from mmovar.config.loading import load_config
    from mmovar.training.testing import run_test
    from mmovar.training.training import train

    for name in ('train/jump', 'train/wave', 'base/jump', 'base/wave', 'novel/dive', 'novel/sit'):
        _write(folder / 'shapes' / name / 'greys.mp4')
    options = {
        'data_root': str(folder),
        'work_dir': str(folder / 'run'),
        'log_level': 'ERROR',
        'model.clip.architecture': SMALL_CLIP,
        'model.clip.weights': 'random',
        'train_dataloader.batch_size': 2,
        'train_cfg.total_batch': 2,
        'train_cfg.max_epochs': 1,
    }
    trained = train(load_config('simva/demo', options))
    run_test(load_config('simva/demo', options), [folder / 'run'])
    device = next(trained.model.parameters()).device
    return f'trained, saved and tested on {device}', trained.iter == 1


def _write(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, [np.full((48, 64, 3), grey) for grey in _GREYS], 10)
    return path


def _decode(path: Path) -> torch.Tensor:
    return torch.tensor(read_frames(path, range(len(_GREYS))))


def _verdict(frames: torch.Tensor) -> tuple[str, bool]:
    error = np.abs(frames.float().mean((1, 2, 3)).numpy() - _GREYS).max()
    return f'{len(frames)} frames, within {error:.0f} of 255 levels', bool(error < 5)
