"""ViFi-CLIP, base-to-novel on Kinetics-400."""

_base_ = [
    '../_base_/models/vifi_clip.py',
    '../_base_/inputs/vifi_clip.py',
    '../_base_/datasets/k400_b2n.py',
    '../_base_/schedules/vifi_clip_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
