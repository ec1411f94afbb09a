"""SimVA's pipeline and descriptions, which are TC-CLIP's, with two clips in testing."""

_base_ = './simva.py'
from mmovar.config.composing import restate

restate(_base_, only=dict(type='mmovar.LoadClip', test_mode=True), num_clips=2)
