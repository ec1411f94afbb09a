"""Sum up a benchmark's subsets as its protocol does."""

from collections.abc import Sequence
from statistics import fmean, harmonic_mean, pstdev

from mmovar.training.metrics.accuracy import SubsetResult, score_subset
from mmovar.training.metrics.recorded_logits import RecordedLogits


def summarise(results: Sequence[SubsetResult], logits: RecordedLogits) -> dict[str, float]:
    """Return one benchmark's figures, in percent.

    Subsets named base and novel give their harmonic mean, and the same again with each video
    scored against both halves' classes. Any others give their mean and deviation.
    """
    by_name = {result.subset.name: result for result in results}
    if by_name.keys() == {'base', 'novel'}:
        return _base_to_novel(by_name['base'], by_name['novel'], logits)
    summary = {}
    for figure in ('top1', 'top5', 'mean_class'):
        values = [result.figures()[figure] for result in results]
        summary[figure] = fmean(values)
        if len(values) > 1:
            summary[f'{figure}_std'] = pstdev(values)
    return summary


def _base_to_novel(
    base: SubsetResult, novel: SubsetResult, logits: RecordedLogits
) -> dict[str, float]:
    joint = [
        score_subset(own, logits, sorted({*other.columns} - {*own.columns})).top(1)
        for own, other in [(base.subset, novel.subset), (novel.subset, base.subset)]
    ]
    return {
        'base': base.top(1),
        'novel': novel.top(1),
        'hm': float(harmonic_mean([base.top(1), novel.top(1)])),
        'joint_base': joint[0],
        'joint_novel': joint[1],
        'joint_hm': float(harmonic_mean(joint)),
    }
