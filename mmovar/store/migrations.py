"""What opens the files of earlier releases: checkpoints, indexes and ``reproduce``'s runs."""

from typing import Any, NamedTuple

# A checkpoint of format 3 may keep its trained weights aside, and earlier releases would miss them.
CHECKPOINT_FORMAT, INDEX_FORMAT = 3, 2


def migrated(entry: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's ``mmovar`` entry as this release would have written it."""
    if entry['format'] < 2:
        _spell_out_simva(entry['model'])
        if (head := entry['model'].get('head') or {}).get('type') == 'mmovar.AdaptedHead':
            entry['classes'] = head['classes']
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


def migrated_index(settings: dict[str, Any]) -> dict[str, Any]:
    """Format 1 cropped as a model's training did, and took folders of frames for 30 a second."""
    return settings | dict(format=2, crop=True, fps=30) if settings['format'] < 2 else settings


class Revision(NamedTuple):
    """A recipe's ``key`` went from ``before`` to ``after``. ``option=before`` takes that back."""

    lack: str
    key: str
    before: Any
    after: Any
    option: str


_TOKENS = 'model.text_encoder.train_tokens'
_TOP = 'test_evaluator.top_classes'
_PATCHES = 'model.backbone.patches'
READING = 'model.head.predict_with'
REVISIONS = (
    Revision('its token table is frozen', _TOKENS, False, True, _TOKENS),
    Revision(
        'it reads bare names, not 28 prompts',
        'train_dataloader.dataset.prompts',
        'name',
        'open_vclip',
        'prompts',
    ),
    Revision('the volume predicts alone', READING, 'volume', 'sum', READING),
    Revision('its patches are the last tokens, not shares', _PATCHES, 'tokens', 'shares', _PATCHES),
    *(
        Revision(f'all classes compete, not the top {m}', _TOP, None, m, _TOP)
        for m in (50, 100, 200)
    ),
)
