"""Eight frames at a stride of 16, RandAugment, three clips in testing, and bare names."""

_base_ = './loaders.py'
from mmovar.config.composing import use_inputs

load = dict(type='mmovar.LoadClip', num_frames=8, stride=16)
pack = [dict(type='FormatShape', input_format='NCTHW'), dict(type='PackActionInputs')]
training = [
    dict(load, short_side=256),
    # The source's magnitude is 7 of 10, and torchvision counts to 30.
    dict(type='mmovar.RandAugment', operations=4, magnitude=21, each_frame=False),
    dict(type='mmovar.RandomResizedCrop', size=224),
]
testing = [
    dict(load, num_clips=3, short_side=224, test_mode=True),
    dict(type='CenterCrop', crop_size=224),
]
use_inputs(_base_, training + pack, testing + pack, prompts='name')
del load, pack, training, testing
