"""Corrections to the recipes since the first release. A stored run keeps the recipe that it had."""

from typing import Any, NamedTuple


class Revision(NamedTuple):
    """The setting ``key`` went from ``before`` to ``after``. ``option=before`` takes that back."""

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
