"""A5, zero-shot: train on Kinetics-400, test on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/a5.py',
    '../_base_/inputs/a5.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/a5_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
