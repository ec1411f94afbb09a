"""The source has no such recipe. This is ViFi-CLIP's."""

_base_ = './vifi_clip_fs.py'
optim_wrapper = dict(paramwise_cfg=dict(decay_all=True))
