"""Kinetics-400 as a config of MMAction2's own would read and train it, for ``configs/interop``."""

custom_imports = dict(imports=['mmovar'])
default_scope = 'mmaction'
data_root = 'data/kinetics400'

pack = [dict(type='FormatShape', input_format='NCTHW'), dict(type='PackActionInputs')]
train_pipeline = [
    dict(type='DecordInit'),
    dict(type='SampleFrames', clip_len=8, frame_interval=8),
    dict(type='DecordDecode'),
    dict(type='Resize', scale=(-1, 256)),
    dict(type='RandomCrop', size=224),
    dict(type='ColorJitter'),
    *pack,
]
test_pipeline = [
    dict(type='DecordInit'),
    dict(type='SampleFrames', clip_len=8, frame_interval=8, num_clips=2, test_mode=True),
    dict(type='DecordDecode'),
    dict(type='Resize', scale=(-1, 224)),
    dict(type='CenterCrop', crop_size=224),
    *pack,
]
train_dataloader = dict(
    batch_size=4,
    num_workers=8,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='VideoDataset',
        ann_file=f'{data_root}/kinetics400_train_list_videos.txt',
        data_prefix=dict(video=f'{data_root}/videos_train'),
        pipeline=train_pipeline,
    ),
)
test_dataloader = dict(
    batch_size=4,
    num_workers=8,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='VideoDataset',
        ann_file=f'{data_root}/kinetics400_val_list_videos.txt',
        data_prefix=dict(video=f'{data_root}/videos_val'),
        pipeline=test_pipeline,
        test_mode=True,
    ),
)
del pack

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=10)
test_cfg = dict(type='TestLoop')
test_evaluator = dict(type='AccMetric')
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=1e-5))
# Optional. Today's PyTorch refuses to load the files that MMEngine's own hook writes.
default_hooks = dict(checkpoint=dict(type='mmovar.CheckpointHook'))
