"""simva_residual (ours) on your own classes, in minutes on a CPU. See docs/custom.md.

mmovar split my_videos
mmovar train simva_residual/custom --cfg-options data_root=my_videos
mmovar test simva_residual/custom work_dirs/simva_residual/custom --cfg-options data_root=my_videos
"""

_base_ = '../simva/custom.py'
from mmovar.config.composing import restate

restate(_base_, num_frames=8)
model = dict(
    backbone=dict(frozen=True, grid=7),
    text_encoder=dict(frozen=True),
    neck=dict(type='mmovar.ResidualVolumeNeck', channels=16, heads=2, depth=1, recompute=False),
    head=dict(type='mmovar.ResidualVolumeHead'),
)
stored_features = dict(views=0)
train_cfg = dict(total_batch=8, max_epochs=8)
optim_wrapper = dict(paramwise_cfg=dict(new_lr=1e-3))
param_scheduler = dict(warmup_epochs=1)
