"""ViFi-CLIP on the demo's moving shapes."""

_base_ = ['../_base_/models/vifi_clip.py', '../_base_/demo.py']
# Blending pays only in a long run.
model = dict(clip=_base_.demo_clip, data_preprocessor=dict(blending=None))
