"""TC-CLIP, few-shot on SSv2."""

_base_ = [
    '../_base_/models/tc_clip.py',
    '../_base_/inputs/tc_clip.py',
    '../_base_/datasets/ssv2_fs.py',
    '../_base_/schedules/tc_clip_fs.py',
]
from mmovar.config.composing import restate, use_data

use_data(_base_)
restate(_base_, prompts=dict(templates=['{name}.']))
