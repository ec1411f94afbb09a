"""What the data sets share: a table of videos, and how one becomes a sample."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, cast

import torch
from mmaction.structures import ActionDataSample
from mmengine.dataset import BaseDataset
from mmengine.registry import DefaultScope

from mmovar.errors import InputError
from mmovar.structures import Draw, Subset, Vocabulary
from mmovar.video import VideoError

Pipeline = Sequence[dict[str, Any] | Callable[..., Any]]


class LabelledVideos(BaseDataset):
    """Videos whose samples carry a vocabulary.

    The table is a few flat sequences in place of MMEngine's dict for each video, which would
    take gigabytes for millions of videos.

    Attributes:
        videos: The paths.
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
        """Return a sample. In testing, an unreadable video gives one with an ``error``."""
        index = range(len(self))[key.video if isinstance(key, Draw) else key]
        source = self.get_data_info(index)
        metainfo = dict(
            vocabulary=self.vocabulary_of(index), filename=source['filename'], video_index=index
        )
        if isinstance(key, Draw):
            source['seed'] = key.seed
            metainfo.update(seed=key.seed, step_seed=key.step_seed, loss_weight=key.loss_weight)
        try:
            results = self.pipeline(source)
        except VideoError as error:
            if not self.test_mode:
                raise
            results = dict(
                inputs=torch.empty(0, dtype=torch.uint8),
                data_samples=ActionDataSample().set_gt_label(self.labels[index]),
            )
            metainfo.update(error=error.cause)
        if not results or 'data_samples' not in results:
            raise InputError('The pipeline gave no data sample. End it with PackActionInputs.')
        results['data_samples'].set_metainfo(metainfo)
        return results


class SingleList(LabelledVideos):
    """Videos that share one vocabulary.

    Attributes:
        vocabulary: The classes and their prompts.
        checksum: SHA-256 of the list, if the videos came from one.
    """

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
        # A range stands in for a tuple that could hold millions of numbers.
        rows = cast(tuple[int, ...], range(len(videos)))
        columns = tuple(range(len(vocabulary)))
        whole = Subset(benchmark, subset, rows, labels, vocabulary.names, columns, checksum)
        super().__init__(videos, labels, [whole], pipeline, test_mode)
        self.vocabulary = vocabulary
        self.checksum = checksum

    def vocabulary_of(self, index: int) -> Vocabulary:
        """Return the one vocabulary."""
        return self.vocabulary
