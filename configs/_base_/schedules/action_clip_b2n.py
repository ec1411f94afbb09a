"""The source has no such recipe. This is ViFi-CLIP's, with ten times the rate for new weights."""

_base_ = './x_clip_b2n.py'
optim_wrapper = dict(paramwise_cfg=dict(decay_all=True))
