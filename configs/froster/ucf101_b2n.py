"""FROSTER, base-to-novel on UCF-101."""

_base_ = [
    '../_base_/models/froster.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/ucf101_b2n.py',
    '../_base_/schedules/froster_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
train_cfg = dict(total_batch=64)
