"""The source has no such recipe. This is ViFi-CLIP's, with ten times the rate for new weights."""

_base_ = './vifi_clip_b2n.py'
optim_wrapper = dict(paramwise_cfg=dict(new_lr=2e-5))
