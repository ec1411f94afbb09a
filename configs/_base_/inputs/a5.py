"""Sixteen centre-cropped frames at a stride of 1 to 4, five clips in testing, and bare names."""

_base_ = './loaders.py'
from mmovar.config.composing import use_inputs

load = dict(type='mmovar.LoadClip', num_frames=16, short_side=224)
pack = [
    dict(type='CenterCrop', crop_size=224),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
use_inputs(
    _base_,
    [dict(load, stride=(1, 4)), *pack],
    [dict(load, stride=2.5, num_clips=5, test_mode=True), *pack],
    prompts='name',
)
del load, pack
