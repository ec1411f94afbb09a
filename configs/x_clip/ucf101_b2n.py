"""X-CLIP, base-to-novel on UCF-101."""

_base_ = [
    '../_base_/models/x_clip.py',
    '../_base_/inputs/x_clip.py',
    '../_base_/datasets/ucf101_b2n.py',
    '../_base_/schedules/x_clip_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
