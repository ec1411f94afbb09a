"""A user's own videos."""

from pathlib import Path
from typing import ClassVar

from mmovar.catalog import build_vocabulary
from mmovar.catalog.lists.classes import ClassSource, is_benchmark
from mmovar.catalog.lists.labelled_videos import find_labelled_videos, find_unlabelled_videos
from mmovar.catalog.prompts.templates import PromptSettings
from mmovar.datasets.base import Pipeline, SingleList
from mmovar.errors import InputError
from mmovar.registry import DATASETS


@DATASETS.register_module()
class OpenVocabDataset(SingleList):
    """Videos from a ``file label`` list or from class folders, with their vocabulary.

    Args:
        data_root: The folder that the listed files are relative to, or that holds class folders.
        ann_file: The list, as a path from the working directory. None reads class folders.
        classes: Names, a label file, a folder of class folders or a benchmark's name. By default,
            the names that the list or the folders give, sorted. They may pick and order folders.
        prompts: As for :func:`mmovar.catalog.build_vocabulary`.
        pipeline: Transforms, of which ``PackActionInputs`` is the last.
        first_label: The number that the list's labels count from, where that is ambiguous.
        test_mode: Give a record of the error for an unreadable video, in place of raising it.
        columns: Those of the list, as for :func:`mmovar.catalog.read_video_list`.
        labelled: If not, take every video below ``data_root``, for ``mmovar.MatchingTrainLoop``.
    """

    follows: ClassVar = dict(prompts='prompts')

    def __init__(
        self,
        data_root: str | Path,
        ann_file: str | Path | None = None,
        classes: ClassSource | None = None,
        prompts: PromptSettings = None,
        pipeline: Pipeline = (),
        first_label: int | None = None,
        test_mode: bool = False,
        columns: str | None = None,
        labelled: bool = True,
    ) -> None:
        if labelled:
            found = find_labelled_videos(
                data_root, ann_file, classes, first_label, testing=test_mode, columns=columns
            )
        elif classes is None or ann_file or test_mode:
            raise InputError('With labelled=False, give classes, and no ann_file or test_mode.')
        else:
            found = find_unlabelled_videos(data_root, classes)
        names = str(classes) if is_benchmark(classes) else found.classes
        vocabulary = build_vocabulary(names, prompts)
        super().__init__(found.files, found.labels, vocabulary, found.checksum, pipeline, test_mode)
