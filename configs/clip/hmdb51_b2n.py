"""Frozen CLIP, base-to-novel on HMDB-51."""

_base_ = [
    '../_base_/models/clip.py',
    '../_base_/inputs/clip.py',
    '../_base_/datasets/hmdb51_b2n.py',
    '../_base_/runtime.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
