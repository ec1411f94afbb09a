"""Bring the description in an older checkpoint up to the current format."""

from typing import Any

FORMAT = 2


def migrated(entry: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's ``mmovar`` entry as this release would have written it."""
    if entry['format'] < 2:
        _spell_out_simva(entry['model'])
    return entry


def _spell_out_simva(model: dict[str, Any]) -> None:
    """Format 1 left out the settings whose defaults have changed since."""
    backbone, neck, head = (model.get(slot) or {} for slot in ('backbone', 'neck', 'head'))
    if backbone.pop('dense_patches', False):
        backbone['patches'] = 'unmixed'
    if head.get('type') == 'mmovar.VolumeHead':
        head.setdefault('predict_with', 'volume')
    if neck.get('type') == 'mmovar.ResidualVolumeNeck':
        neck.update(word_map=neck.get('word_map', True), input_gain=30.0, output_gain=1.0)
