"""SimVA on your own classes, at a few dozen videos each. See docs/custom.md.

mmovar split my_videos
mmovar train simva/custom --cfg-options data_root=my_videos
mmovar test simva/custom work_dirs/simva/custom --cfg-options data_root=my_videos
"""

_base_ = [
    '../_base_/models/simva.py',
    '../_base_/inputs/simva.py',
    '../_base_/schedules/adamw.py',
]
from mmovar.config.composing import restate

data_root = 'data/custom'
list_root = f'{data_root}/splits'
# Any checkpoint of ours, such as a zero-shot run's. By default, training starts from CLIP.
start_from = None

# The benchmarks crop the centre, where your own actions needn't be.
restate(_base_, only=dict(type='CenterCrop'), type='mmovar.Letterbox')
restate(_base_, only=dict(type='mmovar.MultiScaleCrop'), letterbox=True)

videos = dict(
    type='mmovar.OpenVocabDataset',
    data_root=data_root,
    classes=f'{list_root}/classes.txt',
    prompts='photo_of',
)
train_dataloader = dict(
    sampler=dict(balanced=True), dataset=dict(videos, ann_file=f'{list_root}/train.txt')
)
held_out = dict(videos, pipeline=_base_.test_dataloader.dataset.pipeline, test_mode=True)
val_dataloader = dict(
    _base_.test_dataloader, dataset=dict(held_out, ann_file=f'{list_root}/val.txt')
)
test_dataloader = dict(dataset=dict(held_out, ann_file=f'{list_root}/test.txt'))
restate(_base_, classes=videos['classes'], prompts=videos['prompts'])
del videos, held_out

model = dict(neck=dict(sampler=dict(type='mmovar.TopClassSampler', budget=100)))
train_cfg = dict(total_batch=16, max_epochs=30)
optim_wrapper = dict(
    optimizer=dict(lr=2e-6), paramwise_cfg=dict(new_lr=5e-4), clip_grad=dict(max_norm=1.0)
)
param_scheduler = dict(warmup_epochs=2)

val_cfg = dict(type='ValLoop')
val_evaluator = dict(type='mmovar.OpenVocabMetric')
default_hooks = dict(checkpoint=dict(save_best='mean_class'))
