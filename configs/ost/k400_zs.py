"""OST, zero-shot: train on Kinetics-400, test on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/ost.py',
    '../_base_/inputs/ost.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/ost_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
