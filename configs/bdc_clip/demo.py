"""BDC-CLIP on the demo's moving shapes."""

_base_ = ['../_base_/models/bdc_clip.py', '../_base_/demo.py']
model = dict(
    clip=_base_.demo_clip,
    backbone=dict(joint_blocks=(2,)),
    neck=dict(channels=16),
    head=dict(channels=16),
)
