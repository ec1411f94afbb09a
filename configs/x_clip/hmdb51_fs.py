"""X-CLIP, few-shot on HMDB-51."""

_base_ = [
    '../_base_/models/x_clip.py',
    '../_base_/inputs/x_clip.py',
    '../_base_/datasets/hmdb51_fs.py',
    '../_base_/schedules/x_clip_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
