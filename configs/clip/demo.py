"""Frozen CLIP on the demo's moving shapes."""

_base_ = ['../_base_/models/clip.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip)
train_dataloader = train_cfg = optim_wrapper = param_scheduler = None
