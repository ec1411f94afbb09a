"""Our decoding and augmentation between MMAction2's transforms, for its own TSN."""

_base_ = '../_base_/stock_k400.py'
model = dict(
    type='Recognizer2D',
    backbone=dict(type='ResNet', depth=18),
    cls_head=dict(type='TSNHead', in_channels=512, num_classes=400, average_clips='prob'),
    data_preprocessor=dict(
        type='ActionDataPreprocessor', mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]
    ),
)

pack = [dict(type='FormatShape', input_format='NCHW'), dict(type='PackActionInputs')]
train_pipeline = [
    dict(type='mmovar.LoadClip', num_frames=8),
    dict(type='mmovar.MultiScaleCrop', size=224),
    dict(type='Flip', flip_ratio=0.5),
    dict(type='mmovar.ColorJitter'),
    *pack,
]
test_pipeline = [
    dict(type='mmovar.LoadClip', num_frames=8, test_mode=True),
    dict(type='CenterCrop', crop_size=224),
    *pack,
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
