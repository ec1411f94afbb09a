"""BDC-CLIP, few-shot on UCF-101."""

_base_ = [
    '../_base_/models/bdc_clip.py',
    '../_base_/inputs/bdc_clip.py',
    '../_base_/datasets/ucf101_fs.py',
    '../_base_/schedules/bdc_clip_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
model = dict(head=dict(published_shares=dict(ucf101=(0.3, 0.6, 0.1))))
# The source starts from its Kinetics run. SimVA's rows, like this config, start from CLIP.
start_from = None
