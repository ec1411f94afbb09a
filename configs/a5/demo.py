"""A5 on the demo's moving shapes."""

_base_ = ['../_base_/models/a5.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip, text_encoder=dict(vectors=4), head=dict(num_frames=6))
