"""simva_residual (ours) on the demo's moving shapes."""

_base_ = ['../_base_/models/simva_residual.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip, neck=dict(window=2), recompute=False)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
