"""What the data sets share: a table of videos, and how one becomes a sample."""

import random
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, NoReturn

import numpy as np
import torch
from mmaction.structures import ActionDataSample
from mmengine.dataset import BaseDataset
from mmengine.registry import DefaultScope

from mmovar.catalog import Vocabulary
from mmovar.catalog.lists.paths import PackedPaths
from mmovar.datasets.draw import Draw
from mmovar.datasets.subset import Subset
from mmovar.errors import InputError, TrainingError
from mmovar.video import VIDEO_SUFFIXES, VideoError
from mmovar.video.source import Source

Pipeline = Sequence[dict[str, Any] | Callable[..., Any]]
_MOST_REPLACEMENTS = 50
_FILE_OPENERS = {'DecordInit', 'OpenCVInit', 'PIMSInit', 'PyAVInit'}


class LabelledVideos(BaseDataset):
    """Videos whose samples carry a vocabulary.

    The table is a few flat sequences in place of MMEngine's dict for each video, which would
    take gigabytes for millions of videos.

    Attributes:
        videos: The paths, each of a file, a folder of frames or a segment.
        labels: For each video, its class in its vocabulary.
    """

    def __init__(
        self,
        videos: Sequence[str],
        labels: Sequence[int],
        subsets: Sequence[Subset],
        pipeline: Pipeline,
        test_mode: bool,
    ) -> None:
        # Outside a runner no scope is set, and the pipeline's types would not be found.
        with DefaultScope.overwrite_default_scope('mmaction'):
            super().__init__(
                pipeline=list(pipeline), test_mode=test_mode, serialize_data=False, lazy_init=True
            )
        for opener in _FILE_OPENERS & {type(each).__name__ for each in self.pipeline.transforms}:
            _check_whole_files(videos, opener)
        self.videos = videos
        self.labels = labels
        self._metainfo = dict(subsets=tuple(subsets), videos=videos)
        self._fully_initialized = True

    def vocabulary_of(self, index: int) -> Vocabulary:
        """Return the vocabulary that a video's label refers to."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.videos)

    def get_data_info(self, idx: int) -> dict[str, Any]:
        """Return what the pipeline starts from."""
        if not self.labels:
            raise InputError(
                "These videos have no labels. Set train_cfg.type='mmovar.MatchingTrainLoop'."
            )
        return dict(
            filename=self.videos[idx], label=self.labels[idx], start_index=0, modality='RGB'
        )

    def get_cat_ids(self, idx: int) -> list[int]:
        """Return a video's label, as MMEngine's ``ClassBalancedDataset`` asks for it."""
        return [self.labels[idx]]

    def get_subset(self, indices: Sequence[int] | int) -> NoReturn:
        """Refuse, since results would still name the whole list."""
        raise InputError("This data set can't be cut by indices. Give it a shorter list.")

    get_subset_ = get_subset

    def __getitem__(self, key: int | Draw) -> dict[str, Any]:
        """Return a sample.

        In testing, an unreadable video gives one with an ``error``. A drawn one is replaced, and
        the sample names it under ``replaced``.
        """
        if isinstance(key, Draw):
            return self._drawn(key)
        index = range(len(self))[key]
        try:
            return self._load(index)
        except VideoError as error:
            if not self.test_mode:
                raise
            sample = ActionDataSample(metainfo=dict(self._metainfo_of(index), error=error.cause))
            sample.set_gt_label(self.labels[index])
            return dict(inputs=torch.empty(0, dtype=torch.uint8), data_samples=sample)

    def _drawn(self, draw: Draw) -> dict[str, Any]:
        # MMAction2's own transforms draw from the global generators.
        random.seed(draw.seed)
        np.random.seed(draw.seed)
        replacements, index = random.Random(draw.seed), draw.video
        failures: list[tuple[str, str]] = []
        while len(failures) < _MOST_REPLACEMENTS:
            try:
                results = self._load(index, seed=draw.seed)
            except VideoError as error:
                failures.append((self.videos[index], error.cause))
                index = replacements.randrange(len(self))
                continue
            results['data_samples'].set_metainfo(
                dict(
                    seed=draw.seed,
                    step_seed=draw.step_seed,
                    loss_weight=draw.loss_weight,
                    replaced=failures,
                )
            )
            return results
        raise TrainingError(
            f'{len(failures)} videos in a row were unreadable, such as {": ".join(failures[0])} '
            'Check that the data is still there.'
        )

    def _load(self, index: int, **more: Any) -> dict[str, Any]:
        results = self.pipeline(self.get_data_info(index) | more)
        if not results or 'data_samples' not in results:
            raise InputError('The pipeline gave no data sample. End it with PackActionInputs.')
        results['data_samples'].set_metainfo(self._metainfo_of(index))
        return results

    def _metainfo_of(self, index: int) -> dict[str, Any]:
        return dict(
            vocabulary=self.vocabulary_of(index), filename=self.videos[index], video_index=index
        )


class SingleList(LabelledVideos):
    """Videos that share one vocabulary.

    Attributes:
        vocabulary: The classes and their prompts.
        checksum: SHA-256 of the list, if the videos came from one.
        words: For each video its bag of words, or nothing.
    """

    words: Sequence[tuple[str, ...]] = ()

    def __init__(
        self,
        videos: Sequence[str],
        labels: tuple[int, ...],
        vocabulary: Vocabulary,
        checksum: str | None,
        pipeline: Pipeline,
        test_mode: bool,
        *,
        benchmark: str = '',
        subset: str = '',
    ) -> None:
        rows, columns = range(len(videos)), tuple(range(len(vocabulary)))
        whole = Subset(benchmark, subset, rows, labels, vocabulary.names, columns, checksum)
        super().__init__(videos, labels, [whole], pipeline, test_mode)
        self.vocabulary = vocabulary
        self.checksum = checksum

    def vocabulary_of(self, index: int) -> Vocabulary:
        """Return the one vocabulary."""
        return self.vocabulary

    def relabelled(
        self, rows: Sequence[int], labels: Sequence[int], words: Sequence[tuple[str, ...]]
    ) -> 'SingleList':
        """Return these of the videos for training, with other labels and their bags of words."""
        other = copy(self)
        other.videos = PackedPaths(self.videos[row] for row in rows)
        other.labels, other.words = tuple(labels), words
        return other

    def _metainfo_of(self, index: int) -> dict[str, Any]:
        return super()._metainfo_of(index) | (dict(words=self.words[index]) if self.words else {})


def _check_whole_files(videos: Sequence[str], opener: str) -> None:
    for video in videos:
        source = None if video.lower().endswith(VIDEO_SUFFIXES) else Source(video)
        if source and (source.span or source.is_stills):
            raise InputError(
                f"{video}: MMAction2's {opener} opens only whole files. For segments, pictures "
                'and folders of frames, load clips with mmovar.LoadClip.'
            )
