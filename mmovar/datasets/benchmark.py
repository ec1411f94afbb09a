"""One subset of a standard benchmark."""

import logging
import os
from pathlib import Path
from typing import ClassVar

from mmengine.logging import print_log

from mmovar.catalog import get_benchmark
from mmovar.catalog.lists.paths import PackedPaths
from mmovar.catalog.lists.prepared import MANIFEST, read_prepared
from mmovar.catalog.prompts.templates import PromptSettings
from mmovar.datasets.base import Pipeline, SingleList
from mmovar.errors import InputError
from mmovar.registry import DATASETS

_TRAINING_SUBSETS = ('train', 'few_shot', 'base_train')


@DATASETS.register_module()
class BenchmarkDataset(SingleList):
    """A standard list, as ``mmovar prepare`` wrote it.

    Missing and broken videos are left out of training lists. They stay in test lists, so that a
    result can say how many were listed and how many scored.

    Args:
        benchmark: ``'k400'``, ``'k600'``, ``'hmdb51'``, ``'ucf101'`` or ``'ssv2'``.
        data_root: The folder that was prepared.
        subset: ``'train'``, ``'few_shot'``, ``'base_train'``, ``'base'``, ``'novel'``,
            ``'test'``, or ``'split1'`` to ``'split3'``.
        shots: Videos a class in ``'few_shot'``: 2, 4, 8 or 16.
        draw: Which of the three ``'base_train'`` lists.
        prompts: As for :func:`mmovar.catalog.build_vocabulary`.
        as_published: ``'vifi_clip'`` or ``'froster'`` restores that lineage's class names.
        pipeline: Transforms, of which ``PackActionInputs`` is the last.
        test_mode: Give a record of the error for an unreadable video, in place of raising it.
    """

    follows: ClassVar = dict(
        shots='shots', draw='draw', prompts='prompts', as_published='as_published'
    )

    def __init__(
        self,
        benchmark: str,
        data_root: str | Path,
        subset: str,
        shots: int = 16,
        draw: int = 1,
        prompts: PromptSettings = None,
        as_published: str | None = None,
        pipeline: Pipeline = (),
        test_mode: bool = False,
    ) -> None:
        facts, root = get_benchmark(benchmark), Path(data_root).expanduser()
        list_name = facts.list_name(subset, shots, draw)
        vocabulary = facts.vocabulary(list_name, prompts, as_published)
        listed, unusable = read_prepared(facts.name, root, list_name)

        rows = list(zip(listed.files, listed.labels, strict=True))
        usable = [row for row in rows if row[0] not in unusable]
        place, details = f'{facts.title}, {subset}', f'{root / MANIFEST} names them.'
        if not usable:
            raise InputError(f'{place}: all {len(rows):,} videos are missing or broken. {details}')
        if subset in _TRAINING_SUBSETS and len(usable) < len(rows):
            count = f'{len(rows) - len(usable):,} of {len(rows):,} videos'
            message = f'{place}: {count} are missing or broken, and are left out. {details}'
            print_log(message, 'current', logging.WARNING)
            rows = usable
        super().__init__(
            PackedPaths(f'{root}{os.sep}{file}' for file, _ in rows),
            tuple(label for _, label in rows),
            vocabulary,
            listed.checksum,
            pipeline,
            test_mode,
            benchmark=facts.name,
            subset=subset,
        )
