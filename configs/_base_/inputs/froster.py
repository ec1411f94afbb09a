"""Eight frames at a stride of 16, three clips in testing, and FROSTER's prompts."""

_base_ = './loaders.py'

train_pipeline = [
    dict(type='mmovar.LoadClip', num_frames=8, stride=16, short_side=(224, 256)),
    dict(type='mmovar.RandomCrop', size=224),
    dict(type='mmovar.Flip', probability=0.5),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
test_pipeline = [
    dict(
        type='mmovar.LoadClip', num_frames=8, stride=16, num_clips=3, short_side=224, test_mode=True
    ),
    dict(type='CenterCrop', crop_size=224),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline, prompts='froster'))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline, prompts='froster'))
# MMAction2's inference_recognizer runs this on a lone video, with no data set to name the classes.
test_pipeline = [
    *test_pipeline,
    dict(type='mmovar.AttachVocabulary', classes='k400', prompts='froster'),
]
