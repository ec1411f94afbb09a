"""Frozen CLIP, on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/clip.py',
    '../_base_/inputs/clip.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/runtime.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
