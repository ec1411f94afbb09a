"""Eight frames at a stride of 16, three clips in testing, and FROSTER's prompts."""

_base_ = './loaders.py'
from mmovar.config.composing import use_inputs

training = [
    dict(type='mmovar.LoadClip', num_frames=8, stride=16, short_side=(224, 256)),
    dict(type='mmovar.RandomCrop', size=224),
    dict(type='mmovar.Flip', probability=0.5),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
testing = [
    dict(
        type='mmovar.LoadClip', num_frames=8, stride=16, num_clips=3, short_side=224, test_mode=True
    ),
    dict(type='CenterCrop', crop_size=224),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
use_inputs(_base_, training, testing, prompts='froster')
del training, testing
