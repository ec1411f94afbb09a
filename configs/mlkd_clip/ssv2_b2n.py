"""MLKD-CLIP, base-to-novel on SSv2."""

_base_ = [
    '../_base_/models/mlkd_clip.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/ssv2_b2n.py',
    '../_base_/schedules/froster_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
train_cfg = dict(total_batch=16)
test_weights = dict(average_from=None)
