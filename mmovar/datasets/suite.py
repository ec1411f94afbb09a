"""Several test lists in one pass."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar

from mmovar.catalog import Vocabulary, get_benchmark
from mmovar.catalog.lists.paths import PackedPaths
from mmovar.catalog.prompts.templates import PromptSettings
from mmovar.datasets.base import LabelledVideos, Pipeline, SingleList
from mmovar.datasets.subset import Subset
from mmovar.errors import InputError
from mmovar.registry import DATASETS


@DATASETS.register_module()
class EvaluationSuite(LabelledVideos):
    """Each distinct video of each benchmark once, against that benchmark's whole vocabulary.

    The metric picks each subset's rows and columns by ``metainfo['subsets']``.

    Args:
        benchmarks: For each benchmark's name, its subsets: a dict from subset name to the config
            of an ``OpenVocabDataset`` or a ``BenchmarkDataset``. For a standard benchmark,
            ``dict(protocol=..., data_root=...)`` stands for the subsets of ``'zero_shot'``,
            ``'few_shot'`` or ``'base_to_novel'``. None leaves a benchmark or a subset out.
        pipeline: Transforms, of which ``PackActionInputs`` is the last.
        test_mode: Give a record of the error for an unreadable video, in place of raising it.
        prompts: The default for all subsets.
        as_published: The default for all subsets of standard benchmarks.
    """

    follows: ClassVar = dict(prompts='prompts', as_published='as_published')

    def __init__(
        self,
        benchmarks: Mapping[str, Mapping[str, Any] | None],
        pipeline: Pipeline = (),
        test_mode: bool = True,
        prompts: PromptSettings = None,
        as_published: str | None = None,
    ) -> None:
        videos: list[str] = []
        labels: list[int] = []
        subsets = []
        self._vocabularies: list[Vocabulary] = []
        for benchmark, configs in benchmarks.items():
            parts = {
                name: _build(benchmark, config, prompts, as_published)
                for name, config in _expand(benchmark, configs or {}).items()
            }
            if not parts:
                continue
            vocabulary = _union(benchmark, [part.vocabulary for part in parts.values()])
            column_of = {name: column for column, name in enumerate(vocabulary.names)}
            row_of: dict[str, int] = {}
            for name, part in parts.items():
                classes = part.vocabulary.names
                columns, rows = tuple(column_of[each] for each in classes), []
                for video, label in zip(part.videos, part.labels, strict=True):
                    rows.append(row_of.setdefault(os.path.abspath(video), len(videos)))  # noqa: PTH100
                    if rows[-1] == len(videos):
                        videos.append(video)
                        labels.append(columns[label])
                subsets.append(
                    Subset(
                        benchmark, name, (*rows,), (*part.labels,), classes, columns, part.checksum
                    )
                )
            self._vocabularies += [vocabulary] * len(row_of)
        if not subsets:
            raise InputError('The evaluation suite is empty. Give it at least one benchmark.')
        super().__init__(PackedPaths(videos), tuple(labels), subsets, pipeline, test_mode)

    def vocabulary_of(self, index: int) -> Vocabulary:
        """Return the vocabulary of the video's benchmark."""
        return self._vocabularies[index]


def _expand(benchmark: str, configs: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    if 'protocol' in configs:
        shared = {key: value for key, value in configs.items() if key != 'protocol'}
        facts = get_benchmark(shared.get('benchmark', benchmark))
        names = facts.protocol_subsets(configs['protocol'])
        return {name: dict(shared, subset=name) for name in names}
    for name, config in configs.items():
        if not isinstance(config, Mapping | None):
            raise InputError(
                f'The benchmark {benchmark!r} has {name}={config!r}. Give it a protocol, '
                'or a data set config for each subset.'
            )
    return {name: config for name, config in configs.items() if config is not None}


def _build(
    benchmark: str, config: Mapping[str, Any], prompts: PromptSettings, as_published: str | None
) -> SingleList:
    defaults: dict[str, Any] = dict(type='mmovar.OpenVocabDataset', prompts=prompts, test_mode=True)
    if 'subset' in config:
        defaults.update(
            type='mmovar.BenchmarkDataset', benchmark=benchmark, as_published=as_published
        )
    return DATASETS.build(defaults | {k: value for k, value in config.items() if value is not None})


def _union(benchmark: str, vocabularies: list[Vocabulary]) -> Vocabulary:
    entries: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}
    for each in vocabularies:
        alternatives = each.alternatives or ((),) * len(each)
        for name, fixed, drawn in zip(each.names, each.prompts, alternatives, strict=True):
            if entries.setdefault(name, (fixed, drawn)) != (fixed, drawn):
                raise InputError(
                    f'The subsets of {benchmark!r} give the class {name!r} different prompts. '
                    'Give them the same, or make them separate benchmarks.'
                )
    prompts, alternatives = zip(*entries.values(), strict=True)
    if len(set(map(len, alternatives))) > 1:
        raise InputError(
            f'The subsets of {benchmark!r} have different numbers of alternative prompts. '
            'Give them the same, or make them separate benchmarks.'
        )
    return Vocabulary(tuple(entries), prompts, alternatives if alternatives[0] else ())
