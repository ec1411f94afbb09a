"""One frame from each of 16 segments, with TC-CLIP's augmentation, and described classes."""

_base_ = './loaders.py'
from mmovar.config.composing import use_inputs

training = [
    dict(type='mmovar.LoadClip', num_frames=16, short_side=256),
    dict(type='mmovar.MultiScaleCrop', size=224, scales=(1, 0.875, 0.75, 0.66)),
    dict(type='mmovar.Flip', probability=0.5),
    dict(type='mmovar.ColorJitter', probability=0.8),
    dict(type='mmovar.Grayscale', probability=0.2),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
testing = [
    dict(type='mmovar.LoadClip', num_frames=16, short_side=256, test_mode=True),
    dict(type='CenterCrop', crop_size=224),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
use_inputs(_base_, training, testing, prompts='described')
del training, testing
