"""ST-Adapter on the demo's moving shapes."""

_base_ = ['../_base_/models/st_adapter.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip, backbone=dict(hidden=24))
