"""Vita-CLIP, zero-shot: train on Kinetics-400, test on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/vita_clip.py',
    '../_base_/inputs/vita_clip.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/vita_clip_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
