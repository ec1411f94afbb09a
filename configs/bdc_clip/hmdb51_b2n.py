"""BDC-CLIP, base-to-novel on HMDB-51."""

_base_ = [
    '../_base_/models/bdc_clip.py',
    '../_base_/inputs/bdc_clip.py',
    '../_base_/datasets/hmdb51_b2n.py',
    '../_base_/schedules/bdc_clip_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
model = dict(
    head=dict(
        dropout=0.8,
        published_shares={'hmdb51/base': (0.3, 0.3, 0.4), 'hmdb51/novel': (0.4, 0.6, 0)},
    )
)
# The source starts from its Kinetics run. SimVA's rows, like this config, start from CLIP.
start_from = None
