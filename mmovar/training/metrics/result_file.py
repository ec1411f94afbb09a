"""``results.json``: a test's figures, with all that is needed to trust and repeat them."""

import json
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from mmengine.logging import print_log

from mmovar import __version__
from mmovar.store.atomic import replacing
from mmovar.store.records import RESULTS_FILE, RESULTS_FORMAT
from mmovar.training.metrics.confusion import draw_confusion
from mmovar.training.metrics.metric import OpenVocabMetric

_LIBRARIES = ('torch', 'mmengine', 'mmaction2', 'open_clip_torch', 'av')
_MISTAKES_IN_LOG = 5


def write_results(
    folder: Path, figures: dict[str, float], metric: OpenVocabMetric, **provenance: Any
) -> None:
    """Write the result file, and a confusion matrix for each subset, into ``folder``."""
    assert metric.dataset_meta is not None
    _keep_earlier(folder)
    subsets: list[dict[str, Any]] = []
    for result in metric.subset_results:
        subset = result.subset
        picture = '_'.join(filter(None, ['confusion', subset.benchmark, subset.name]))
        draw_confusion(result, folder / f'{picture.replace("/", "_")}.png')
        subsets.append(
            dict(
                benchmark=subset.benchmark,
                name=subset.name,
                list_sha256=subset.checksum,
                **result.figures(),
                per_class=result.per_class(),
                mistakes=result.mistakes(metric.dataset_meta['videos']),
            )
        )
    content = dict(
        format=RESULTS_FORMAT,
        metrics=figures,
        subsets=subsets,
        unreadable=metric.unreadable,
        versions=dict(mmovar=__version__, **{name: version(name) for name in _LIBRARIES}),
        **provenance,
    )
    with replacing(folder / RESULTS_FILE) as partial:
        text = json.dumps(content, indent=2, ensure_ascii=False, default=str)
        partial.write_text(text, encoding='utf-8', errors='backslashreplace')
    for each in subsets:
        _log_mistakes(each, folder / RESULTS_FILE)


def _keep_earlier(folder: Path) -> None:
    if (folder / RESULTS_FILE).exists():
        places = (folder / 'earlier_tests' / str(number) for number in count(1))
        (place := next(each for each in places if not each.exists())).mkdir(parents=True)
        for file in [*folder.glob('confusion*.png'), folder / RESULTS_FILE]:
            file.rename(place / file.name)


def _log_mistakes(subset: dict[str, Any], path: Path) -> None:
    if mistakes := subset['mistakes']:
        videos = ' '.join(filter(None, [subset['benchmark'], subset['name'], 'videos']))
        lines = [
            f'{len(mistakes)} of {subset["scored"]} {videos} are wrong, and {path} lists them. '
            'The most confident:',
            *(
                '{video}: {predicted} ({probability:.0%}), not {label}'.format_map(mistake)
                for mistake in mistakes[:_MISTAKES_IN_LOG]
            ),
        ]
        print_log('\n  '.join(lines), 'current')
