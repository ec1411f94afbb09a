"""TC-CLIP, zero-shot: train on Kinetics-400, test on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/tc_clip.py',
    '../_base_/inputs/tc_clip.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/tc_clip_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
