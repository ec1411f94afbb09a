"""One frame from each of 16 segments, with TC-CLIP's augmentation, and described classes."""

_base_ = './loaders.py'

train_pipeline = [
    dict(type='mmovar.LoadClip', num_frames=16, short_side=256),
    dict(type='mmovar.MultiScaleCrop', size=224, scales=(1, 0.875, 0.75, 0.66)),
    dict(type='mmovar.Flip', probability=0.5),
    dict(type='mmovar.ColorJitter', probability=0.8),
    dict(type='mmovar.Grayscale', probability=0.2),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
test_pipeline = [
    dict(type='mmovar.LoadClip', num_frames=16, short_side=256, test_mode=True),
    dict(type='CenterCrop', crop_size=224),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline, prompts='described'))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline, prompts='described'))
# MMAction2's inference_recognizer runs this on a lone video, with no data set to name the classes.
test_pipeline = [
    *test_pipeline,
    dict(type='mmovar.AttachVocabulary', classes='k400', prompts='described'),
]
