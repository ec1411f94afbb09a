"""Refuse options that are of the right type, but can't work with the rest of a config."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from mmengine.config import Config

from mmovar.config.entries import part_of
from mmovar.errors import InputError

_NEED_VALIDATION = ('default_hooks.checkpoint.save_best', 'train_cfg.val_interval')
_WORKERS = ('num_workers', 'persistent_workers', 'prefetch_factor', 'timeout')


def check_combinations(config: Config, options: Mapping[str, Any]) -> None:
    for option in _NEED_VALIDATION:
        if options.get(option) and not config.get('val_dataloader'):
            raise InputError(f'{option} would change nothing: the config has no val_dataloader.')
    if options.get('auto_scale_lr.enable') and 'base_batch_size' not in config.auto_scale_lr:
        raise InputError('auto_scale_lr.enable needs auto_scale_lr.base_batch_size too.')
    for place, part, arguments, settings in _cheap_parts(config):
        if any(option.startswith(f'{place}.') for option in options):
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter('ignore')  # The real one will say the same.
                    part(*arguments, **settings)
            except (ValueError, IndexError, AssertionError) as error:
                raise InputError(f"{place} can't be built from {settings}: {error}") from error


def _cheap_parts(config: Config) -> Iterator[tuple[str, Any, list[Any], dict[str, Any]]]:
    """Yield the libraries' parts that check their own settings, and cost nothing to build."""
    import torch

    for place in ('train_dataloader', 'val_dataloader', 'test_dataloader'):
        loader = config.get(place) or {}
        workers = {key: loader[key] for key in _WORKERS if key in loader}
        yield place, torch.utils.data.DataLoader, [[0]], workers
    for owner, name, arguments in [
        ('optim_wrapper', 'optimizer', [[torch.zeros(1)]]),
        ('default_hooks', 'logger', []),
    ]:
        place, entry = f'{owner}.{name}', (config.get(owner) or {}).get(name) or {}
        part = part_of(place, entry)
        if part is not None and part.__module__.startswith(('torch.', 'mmengine.')):
            settings = {key: entry[key] for key in entry if key not in ('type', 'priority')}
            yield place, part, arguments, settings
