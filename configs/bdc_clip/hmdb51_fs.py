"""BDC-CLIP, few-shot on HMDB-51."""

_base_ = [
    '../_base_/models/bdc_clip.py',
    '../_base_/inputs/bdc_clip.py',
    '../_base_/datasets/hmdb51_fs.py',
    '../_base_/schedules/bdc_clip_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
model = dict(head=dict(dropout=0.8, published_shares=dict(hmdb51=(0.25, 0.55, 0.2))))
# The source starts from its Kinetics run. SimVA's rows, like this config, start from CLIP.
start_from = None
