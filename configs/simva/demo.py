"""SimVA on the demo's moving shapes."""

_base_ = ['../_base_/models/simva.py', '../_base_/demo.py']
model = dict(clip=_base_.demo_clip, neck=dict(channels=16, heads=2, window=2), recompute=False)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
model['head'] = dict(predict_with='volume')  # The toy's CLIP is blind to motion.
