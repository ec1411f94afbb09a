"""Draw what a test saw and said. MMAction2's ``VisualizationHook`` fails on any model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from einops import rearrange
from matplotlib.figure import Figure
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmovar.errors import InputError
from mmovar.registry import HOOKS

_MOST_FRAMES = 8


@HOOKS.register_module()
class PicturesHook(Hook):
    """Write frames of each ``interval``-th test video into ``out_dir``, below its prediction.

    That is the likeliest of all its benchmark's classes. The other arguments are those that
    MMAction2's ``test.py`` sets.
    """

    def __init__(
        self,
        out_dir: str | None = None,
        interval: int = 1,
        enable: bool = True,
        show: bool = False,
        wait_time: float = 0,
    ) -> None:
        if show or out_dir is None:
            raise InputError('mmovar opens no window. Give --show-dir FOLDER in place of --show.')
        if interval < 1:
            raise InputError(f'--interval is {interval}. Give 1 or more.')
        self.folder, self.interval, self.enable = Path(out_dir), interval, enable

    def before_test(self, runner: Runner) -> None:
        if self.enable and runner.cfg.get('stored_features'):
            raise InputError('--show-dir needs pixels. Set stored_features=None.')

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        rows = zip(data_batch['inputs'], data_batch['data_samples'], outputs, strict=True)
        first = batch_idx * runner.test_dataloader.batch_size
        for position, (views, sample, record) in enumerate(rows, first):
            number = position * runner.world_size + runner.rank
            is_padding = number >= len(runner.test_dataloader.dataset)
            if self.enable and not (number % self.interval or is_padding or 'error' in record):
                name = f'{number}_{Path(sample.get("filename", "video")).stem}.png'
                self._draw(views[0], _title(sample.vocabulary.names, record), self.folder / name)

    def _draw(self, clip: Any, title: str, path: Path) -> None:
        frames = clip[:, :: -(-clip.shape[1] // _MOST_FRAMES)]
        figure = Figure(figsize=(2 * frames.shape[1], 2.5), layout='tight')
        axes = figure.subplots()
        axes.imshow(rearrange(frames, 'c t h w -> h (t w) c').byte().numpy())
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata=dict(Title=title))


def _title(names: Sequence[str], record: Any) -> str:
    label = ', '.join(names[each] for each in record.gt_label)
    return f'{names[record.pred_label]} ({record.pred_score.max():.0%}), labelled {label}'
