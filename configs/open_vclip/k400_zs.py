"""Open-VCLIP, zero-shot: train on Kinetics-400, test on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/open_vclip.py',
    '../_base_/inputs/open_vclip.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/froster_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
test_weights = dict(beta=0.5)
