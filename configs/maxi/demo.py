"""MAXI on the demo's moving shapes, without their labels."""

_base_ = ['../_base_/models/maxi.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip)
train_cfg = dict(type='mmovar.MatchingTrainLoop')
