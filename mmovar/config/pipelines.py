"""Keep ``train_pipeline`` and ``test_pipeline`` in step with the loaders that hold copies of them.

The key ``synced_pipelines`` has a digest of each pair as it last was, which tells the edited one.
"""

import json
import zlib
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from mmovar.errors import InputError

_KEY = 'synced_pipelines'


def note_pipelines(config: Any) -> None:
    config[_KEY] = {
        side: [_digest(steps), _digest(dataset['pipeline'])]
        for side, steps, dataset in _pairs(config)
    }


def follow_pipelines(config: Any) -> None:
    """Give the loaders the pipelines whose variables were edited since they were noted."""
    for side, steps, dataset in _pairs(config):
        own, loaders = config.get(_KEY, {}).get(side, (None, None))
        if own is None or _digest(steps) in (own, _digest(dataset['pipeline'])):
            continue
        if _digest(dataset['pipeline']) != loaders:
            raise InputError(
                f'Both {side}_pipeline and {side}_dataloader.dataset.pipeline are changed, in '
                'different ways. Change only one.'
            )
        validation = (config.get('val_dataloader') or {}).get('dataset') or {}
        for each in (validation, dataset):
            if _digest(each.get('pipeline')) == loaders:
                each['pipeline'] = deepcopy(steps)


def _pairs(config: Any) -> Iterator[tuple[str, list[Any], Any]]:
    for side in ('train', 'test'):
        dataset = (config.get(f'{side}_dataloader') or {}).get('dataset') or {}
        if (steps := config.get(f'{side}_pipeline')) and 'pipeline' in dataset:
            # A data set brings its own vocabulary.
            yield side, [it for it in steps if 'AttachVocabulary' not in str(it['type'])], dataset


def _digest(steps: Any) -> int:
    return zlib.crc32(json.dumps(steps, sort_keys=True, default=str).encode())
