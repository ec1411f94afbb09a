"""Vita-CLIP, base-to-novel on HMDB-51."""

_base_ = [
    '../_base_/models/vita_clip.py',
    '../_base_/inputs/vita_clip.py',
    '../_base_/datasets/hmdb51_b2n.py',
    '../_base_/schedules/vita_clip_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
