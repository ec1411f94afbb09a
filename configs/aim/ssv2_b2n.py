"""AIM, base-to-novel on SSv2."""

_base_ = [
    '../_base_/models/aim.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/ssv2_b2n.py',
    '../_base_/schedules/adapter_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
test_weights = dict(average_from=None)
