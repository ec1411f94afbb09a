"""A5, few-shot on SSv2."""

_base_ = [
    '../_base_/models/a5.py',
    '../_base_/inputs/a5.py',
    '../_base_/datasets/ssv2_fs.py',
    '../_base_/schedules/a5_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
