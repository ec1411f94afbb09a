"""TC-CLIP on the demo's moving shapes."""

_base_ = ['../_base_/models/tc_clip.py', '../_base_/demo.py']
# Blending pays only in a long run.
model = dict(
    clip=_base_.demo_clip, backbone=dict(context_tokens=8), data_preprocessor=dict(blending=None)
)
