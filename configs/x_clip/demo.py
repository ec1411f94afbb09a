"""X-CLIP on the demo's moving shapes."""

_base_ = ['../_base_/models/x_clip.py', '../_base_/demo.py']
# Blending pays only in a long run.
model = dict(
    clip=_base_.demo_clip,
    head=dict(num_frames=6, heads=2),
    text_encoder=dict(heads=2),
    data_preprocessor=dict(blending=None),
)
