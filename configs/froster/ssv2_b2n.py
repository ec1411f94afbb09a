"""FROSTER, base-to-novel on SSv2."""

_base_ = [
    '../_base_/models/froster.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/ssv2_b2n.py',
    '../_base_/schedules/froster_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
test_weights = dict(average_from=None)
