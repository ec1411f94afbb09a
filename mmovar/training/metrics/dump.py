"""``--dump``: MMEngine's list of each video's record, from which the metric can be computed again.

The first record also has ``lists``, in plain data: a ``format``, ``videos`` and ``subsets``.
"""

from collections.abc import Mapping
from typing import Any

from mmengine.evaluator import DumpResults

from mmovar.datasets.subset import Subset
from mmovar.errors import InputError

_KEY, _FORMAT = 'lists', 1


class Dump(DumpResults):
    """MMAction2's ``eval_metric.py`` builds no data set, so the file must say what was tested."""

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        if 'subsets' in (meta := self.dataset_meta or {}):
            subsets = [vars(each) | dict(videos=list(each.videos)) for each in meta['subsets']]
            results[0][_KEY] = dict(format=_FORMAT, videos=list(meta['videos']), subsets=subsets)
        return super().compute_metrics(results)


def dumped_lists(first_record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the ``metainfo`` of the data set that a dump was made on."""
    if 'video_index' not in first_record:
        raise InputError("With a stock data set, use MMAction2's AccMetric.")
    if first_record.get(_KEY, {}).get('format') != _FORMAT:
        raise InputError(
            "These records don't say which lists were tested, in a way that this release reads. "
            'Write them again with `mmovar test --dump`, and keep the first record first.'
        )
    lists = first_record[_KEY]
    return dict(videos=lists['videos'], subsets=[Subset(**each) for each in lists['subsets']])
