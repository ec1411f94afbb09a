"""BDC-CLIP, base-to-novel on UCF-101."""

_base_ = [
    '../_base_/models/bdc_clip.py',
    '../_base_/inputs/bdc_clip.py',
    '../_base_/datasets/ucf101_b2n.py',
    '../_base_/schedules/bdc_clip_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
model = dict(
    head=dict(
        dropout=0.8,
        published_shares={'ucf101/base': (0.3, 0.5, 0.2), 'ucf101/novel': (0.1, 0.9, 0)},
    )
)
# The source starts from its Kinetics run. SimVA's rows, like this config, start from CLIP.
start_from = None
