"""MAXI, zero-shot: train on Kinetics-400 without its labels, and test as the others do."""

_base_ = [
    '../_base_/models/maxi.py',
    '../_base_/inputs/maxi.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/maxi_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
