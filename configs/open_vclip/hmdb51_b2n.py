"""Open-VCLIP, base-to-novel on HMDB-51."""

_base_ = [
    '../_base_/models/open_vclip.py',
    '../_base_/inputs/open_vclip.py',
    '../_base_/datasets/hmdb51_b2n.py',
    '../_base_/schedules/froster_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
test_weights = dict(beta=0.5)
