"""ViFi-CLIP, few-shot on UCF-101."""

_base_ = [
    '../_base_/models/vifi_clip.py',
    '../_base_/inputs/vifi_clip.py',
    '../_base_/datasets/ucf101_fs.py',
    '../_base_/schedules/vifi_clip_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
