"""MAXI, base-to-novel on UCF-101."""

_base_ = [
    '../_base_/models/maxi.py',
    '../_base_/inputs/maxi.py',
    '../_base_/datasets/ucf101_b2n.py',
    '../_base_/schedules/maxi_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
