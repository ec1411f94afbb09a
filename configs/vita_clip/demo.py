"""Vita-CLIP on the demo's moving shapes."""

_base_ = ['../_base_/models/vita_clip.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip, backbone=dict(num_frames=6), text_encoder=dict(vectors=4))
