"""Vocabularies from any source of classes."""

from mmovar.catalog.benchmarks.facts import get_benchmark
from mmovar.catalog.lists.classes import ClassSource, is_benchmark, read_classes
from mmovar.catalog.prompts.templates import PromptSettings, write_prompts
from mmovar.catalog.prompts.vocabulary import Vocabulary


def build_vocabulary(classes: ClassSource, prompts: PromptSettings = None) -> Vocabulary:
    """Return the classes with their prompts.

    Args:
        classes: Names, a label file, a folder of class folders, or a benchmark's name.
        prompts: None for bare names; ``'name'``, ``'photo'``, ``'open_vclip'``, ``'described'`` or
            ``'froster'``; or a dict of ``preset``, ``templates``, ``alternatives``,
            ``descriptions`` and ``split_names``.
    """
    if is_benchmark(classes):
        return get_benchmark(str(classes)).vocabulary(prompts=prompts)
    return write_prompts(read_classes(classes).names, prompts)
