"""A5, base-to-novel on HMDB-51."""

_base_ = [
    '../_base_/models/a5.py',
    '../_base_/inputs/a5.py',
    '../_base_/datasets/hmdb51_b2n.py',
    '../_base_/schedules/a5_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
