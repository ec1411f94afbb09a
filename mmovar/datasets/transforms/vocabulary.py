"""A vocabulary for samples that come without one."""

from functools import cached_property
from typing import Any, ClassVar

from mmcv.transforms import BaseTransform

from mmovar.catalog import Vocabulary, build_vocabulary
from mmovar.catalog.lists.classes import ClassSource
from mmovar.catalog.prompts.templates import PromptSettings
from mmovar.errors import InputError
from mmovar.registry import TRANSFORMS


@TRANSFORMS.register_module()
class AttachVocabulary(BaseTransform):
    """Give each data sample a vocabulary, for stock data sets and ``inference_recognizer``.

    It goes after ``PackActionInputs``. The arguments are those of
    :func:`mmovar.catalog.build_vocabulary`.
    """

    follows: ClassVar = dict(prompts='prompts')

    def __init__(self, classes: ClassSource, prompts: PromptSettings = None) -> None:
        self.classes = classes
        self.prompts = prompts

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary, built on first use so that a config loads without its label file."""
        return build_vocabulary(self.classes, self.prompts)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Set the sample's ``vocabulary``."""
        if 'data_samples' not in results:
            raise InputError('AttachVocabulary got no data sample. Put it after PackActionInputs.')
        results['data_samples'].set_metainfo(dict(vocabulary=self.vocabulary))
        return results
