"""The metric of every protocol."""

import logging
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from torch import Tensor

from mmovar.errors import InputError, WeightsError
from mmovar.models.mixtures import Mixture
from mmovar.registry import METRICS
from mmovar.training.metrics.accuracy import SubsetResult, score_subset
from mmovar.training.metrics.dump import dumped_lists
from mmovar.training.metrics.protocols import summarise
from mmovar.training.metrics.recorded_logits import PREDICTION, RecordedLogits

_UNREADABLE_IN_LOG = 20
_FOR_EACH_READING = ('top1', 'hm')


@METRICS.register_module()
class OpenVocabMetric(BaseMetric):
    """Report ``benchmark/subset/figure`` and ``benchmark/figure``, in percent.

    A data set that is a single list of the user's has neither name, and reports ``top1`` and so on.
    A head with several readings, as SimVA's, adds ``top1_READING`` and ``hm_READING`` for each.

    Args:
        collect_device: As for MMEngine's metrics, and so is ``prefix``.
        top_classes: SimVA's M at test time. Among each subset's own classes, only the M likeliest
            by the global cosine compete. By default, all do.

    Attributes:
        subset_results: The last evaluation's details, on the main rank.
        unreadable: Its videos that weren't scored, each with the cause.
    """

    default_prefix = ''
    dataset_meta: dict[str, Any] | None

    def __init__(
        self, collect_device: str = 'cpu', prefix: str | None = None, top_classes: int | None = None
    ) -> None:
        super().__init__(collect_device, prefix)
        if top_classes is not None and not (isinstance(top_classes, int) and top_classes >= 1):
            raise InputError(f'top_classes is {top_classes!r}. Give an integer from 1 up, or None.')
        self.top_classes = top_classes
        self.subset_results: list[SubsetResult] = []
        self.unreadable: dict[str, str] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        if 'subsets' not in (self.dataset_meta or {}):
            self.dataset_meta = dumped_lists(data_samples[0])
        for sample in data_samples:
            outcome = sample['error'] if 'error' in sample else self._logits_of(sample)
            if mixture := sample.get('mixture'):
                mixture = dict(mixture, logits=mixture['logits'].float().cpu())
            self.results.append((sample['video_index'], outcome, mixture))

    def compute_metrics(self, results: list[tuple[int, Any, Any]]) -> dict[str, float]:
        assert self.dataset_meta is not None
        videos = self.dataset_meta['videos']
        records = {video: found for video, found, _ in results if not isinstance(found, str)}
        mixtures = {video: Mixture(**parts) for video, _, parts in results if parts}
        for video, found in records.items():
            if not found[PREDICTION].isfinite().all():
                raise WeightsError(f'The scores of {videos[video]} are not finite.')
        self.unreadable = {videos[video]: why for video, why, _ in results if isinstance(why, str)}
        self._log_unreadable()
        self.subset_results, figures = self._score(
            RecordedLogits(records, PREDICTION, self.top_classes, mixtures)
        )
        for reading in next(iter(records.values())):
            if reading != PREDICTION:
                logits = RecordedLogits(records, reading, self.top_classes)
                figures |= {
                    f'{name}_{reading}': value
                    for name, value in self._score(logits)[1].items()
                    if name.rpartition('/')[2] in _FOR_EACH_READING
                }
        return figures

    def _logits_of(self, sample: dict[str, Any]) -> dict[str, Tensor]:
        readings = {PREDICTION: sample['view_logits'], **sample.get('readings', {})}
        return {name: logits.float().cpu() for name, logits in readings.items()}

    def _score(self, logits: RecordedLogits) -> tuple[list[SubsetResult], dict[str, float]]:
        assert self.dataset_meta is not None
        results = [score_subset(each, logits) for each in self.dataset_meta['subsets']]
        figures: dict[str, float] = {}
        for benchmark, group in groupby(results, lambda each: each.subset.benchmark):
            subsets = list(group)
            for result in subsets:
                figures |= _named(result.figures(), benchmark, result.subset.name)
            figures |= _named(summarise(subsets, logits), benchmark)
        return results, figures

    def _log_unreadable(self) -> None:
        if self.unreadable:
            lines = [f'{len(self.unreadable)} videos could not be read, and are not scored:']
            lines += [f'{path}: {cause}' for path, cause in self.unreadable.items()]
            if len(self.unreadable) > _UNREADABLE_IN_LOG:
                lines[_UNREADABLE_IN_LOG + 1 :] = ["… a test's results.json lists them all."]
            print_log('\n  '.join(lines), 'current', logging.WARNING)


def _named(figures: dict[str, float], *scopes: str) -> dict[str, float]:
    return {'/'.join(filter(None, [*scopes, name])): value for name, value in figures.items()}
