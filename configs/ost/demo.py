"""OST on the demo's moving shapes."""

_base_ = ['../_base_/models/ost.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip)
