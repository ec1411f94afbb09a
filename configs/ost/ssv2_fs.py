"""OST, few-shot on SSv2."""

_base_ = [
    '../_base_/models/ost.py',
    '../_base_/inputs/ost.py',
    '../_base_/datasets/ssv2_fs.py',
    '../_base_/schedules/ost_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
