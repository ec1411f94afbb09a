"""Find what a test does otherwise than the training that wrote its checkpoint."""

import re
from collections.abc import Mapping
from typing import Any

from mmovar.stored import leaves

# These are options of testing, or matter only to training, speed or memory.
_FREE_TO_CHANGE = re.compile(
    r'(format|version|beta)$|model\.(type|clip|distiller|max_clip_share|interpolated_weight)'
    r'|.*\.(recompute|chunk_size|backend|frozen|sampler|shortlist|predict_with|label_smoothing'
    r'|blending|num_clips)\b'
)


def changed_settings(trained: Mapping[str, Any], tested: Mapping[str, Any]) -> list[str]:
    """Compare two ``mmovar`` entries. The weights fit both, but may score far worse in one."""
    then, now = dict(leaves(trained)), dict(leaves(tested))
    return [
        f'{key} was {then.get(key)!r} and is now {now.get(key)!r}'
        for key in sorted({*then, *now})
        if then.get(key) != now.get(key) and not _FREE_TO_CHANGE.match(key)
    ]
