"""Refuse a run whose test would be meaningless, before its first step."""

import os
from collections.abc import Iterable
from typing import Any

from mmaction.registry import DATASETS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmovar.errors import InputError
from mmovar.registry import HOOKS
from mmovar.video.source import split_segment

_WAY_OUT = 'Mend the lists, or if this is meant, set default_hooks.split_check.enabled=False.'


@HOOKS.register_module()
class SplitCheckHook(Hook):
    """Check that no held-out video, and no novel class, is in the training list."""

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled

    def before_train(self, runner: Runner) -> None:
        training: Any = runner.train_dataloader.dataset
        if not self.enabled or not hasattr(training, 'videos'):
            return
        for side in ('val', 'test'):
            if loader := runner.cfg.get(f'{side}_dataloader'):
                try:
                    held_out = DATASETS.build(loader['dataset'])
                except InputError as error:
                    # Test data may be fetched while training runs.
                    runner.logger.warning(f"The {side} data can't be checked or used yet: {error}")
                    continue
                if hasattr(held_out, 'videos'):
                    _check_videos(training.videos, held_out.videos, side)
                    _check_classes(training, held_out)


def _check_videos(training: Iterable[str], held_out: Iterable[str], side: str) -> None:
    unseen = set(map(_source, held_out))
    if shared := [video for video in dict.fromkeys(map(_source, training)) if video in unseen]:
        raise InputError(
            f'{len(shared)} videos are in both the training and the {side} data, whole or in '
            f'segments, such as {shared[0]}. {_WAY_OUT}'
        )


def _source(video: str) -> str:
    return os.path.abspath(split_segment(video)[0])  # noqa: PTH100  Videos may link to one file.


def _check_classes(training: Any, held_out: Any) -> None:
    trained = {name.casefold() for name in training.vocabulary.names}
    for subset in held_out.metainfo['subsets']:
        seen = [name for name in subset.classes if name.casefold() in trained]
        if subset.name == 'novel' and seen:
            raise InputError(f'The novel class {seen[0]!r} is a training class too. {_WAY_OUT}')
