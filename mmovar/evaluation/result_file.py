"""``results.json``: a test's figures, with all that is needed to trust and repeat them."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mmovar import __version__
from mmovar.atomic import replacing
from mmovar.errors import InputError
from mmovar.evaluation.confusion import draw_confusion
from mmovar.evaluation.metric import OpenVocabMetric

FORMAT = 1
RESULT_FILE = 'results.json'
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
        format=FORMAT,
        metrics=figures,
        subsets=subsets,
        unreadable=metric.unreadable,
        versions=dict(mmovar=__version__, **{name: version(name) for name in _LIBRARIES}),
        **provenance,
    )
    with replacing(folder / RESULT_FILE) as partial:
        text = json.dumps(content, indent=2, ensure_ascii=False, default=str)
        partial.write_text(text, encoding='utf-8', errors='backslashreplace')


def read_results(folder: Path) -> dict[str, Any]:
    path = folder / RESULT_FILE
    content = json.loads(path.read_bytes())
    if content['format'] > FORMAT:
        raise InputError(f'{path} has the newer format {content["format"]}. Upgrade mmovar.')
    return content
