"""``results.json``: a test's figures, with all that is needed to trust and repeat them."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mmovar import __version__
from mmovar.atomic import replacing
from mmovar.evaluation.confusion import draw_confusion
from mmovar.evaluation.metric import OpenVocabMetric
from mmovar.stored import RESULTS_FILE, RESULTS_FORMAT

_LIBRARIES = ('torch', 'mmengine', 'mmaction2', 'open_clip_torch', 'av')


def write_results(
    folder: Path, figures: dict[str, float], metric: OpenVocabMetric, **provenance: Any
) -> None:
    """Write the result file, and a confusion matrix for each subset, into ``folder``."""
    subsets = []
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
