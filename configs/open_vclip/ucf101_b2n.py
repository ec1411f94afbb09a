"""Open-VCLIP, base-to-novel on UCF-101."""

_base_ = [
    '../_base_/models/open_vclip.py',
    '../_base_/inputs/open_vclip.py',
    '../_base_/datasets/ucf101_b2n.py',
    '../_base_/schedules/froster_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
train_cfg = dict(total_batch=64)
test_weights = dict(beta=0.5)
