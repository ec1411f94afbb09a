"""The demo's videos and schedule. `mmovar demo` writes the files that this names."""

_base_ = ['./inputs/loaders.py', './schedules/adamw.py']
from mmovar.config.pipelines import note_pipelines

data_root = 'work_dirs/demo'
demo_clip = dict(weights=f'{data_root}/tiny_clip')

shapes = dict(type='mmovar.OpenVocabDataset')
load = dict(type='mmovar.LoadClip', num_frames=6, short_side=32)
pack = [
    dict(type='CenterCrop', crop_size=32),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]
train_pipeline = [load, *pack]
test_pipeline = [dict(load, test_mode=True), *pack]

train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(shapes, data_root=f'{data_root}/shapes/train', pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=16,
    num_workers=0,
    dataset=dict(
        benchmarks=dict(
            shapes=dict(
                base=dict(shapes, data_root=f'{data_root}/shapes/base'),
                novel=dict(shapes, data_root=f'{data_root}/shapes/novel'),
            )
        ),
        pipeline=test_pipeline,
    ),
)
test_pipeline = [
    *test_pipeline,
    dict(type='mmovar.AttachVocabulary', classes=f'{data_root}/shapes/base'),
]
del shapes, load, pack
note_pipelines(globals())

train_cfg = dict(total_batch=8, max_epochs=8)
optim_wrapper = dict(
    optimizer=dict(lr=5e-4), paramwise_cfg=dict(new_lr=3e-3), clip_grad=dict(max_norm=1.0)
)
param_scheduler = dict(warmup_epochs=1)
