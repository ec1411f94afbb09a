"""Frozen CLIP, base-to-novel on SSv2."""

_base_ = [
    '../_base_/models/clip.py',
    '../_base_/inputs/clip.py',
    '../_base_/datasets/ssv2_b2n.py',
    '../_base_/runtime.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
