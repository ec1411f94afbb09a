"""Frozen CLIP, on the few-shot setting's test list of UCF-101."""

_base_ = [
    '../_base_/models/clip.py',
    '../_base_/inputs/clip.py',
    '../_base_/datasets/ucf101_fs.py',
    '../_base_/runtime.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
