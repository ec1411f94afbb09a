"""Vita-CLIP, few-shot on SSv2."""

_base_ = [
    '../_base_/models/vita_clip.py',
    '../_base_/inputs/vita_clip.py',
    '../_base_/datasets/ssv2_fs.py',
    '../_base_/schedules/vita_clip_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
