"""MAXI, base-to-novel on HMDB-51."""

_base_ = [
    '../_base_/models/maxi.py',
    '../_base_/inputs/maxi.py',
    '../_base_/datasets/hmdb51_b2n.py',
    '../_base_/schedules/maxi_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
