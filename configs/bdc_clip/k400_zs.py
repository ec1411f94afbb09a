"""BDC-CLIP, zero-shot: train on Kinetics-400, test on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/bdc_clip.py',
    '../_base_/inputs/bdc_clip.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/bdc_clip_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
model = dict(
    head=dict(published_shares=dict(hmdb51=(0.1, 0.9, 0), ucf101=(0.1, 0.9, 0), k600=(0.9, 0.1, 0)))
)
