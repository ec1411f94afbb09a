"""MLKD-CLIP on the demo's moving shapes."""

_base_ = ['../_base_/models/mlkd_clip.py', '../_base_/demo.py']
model = dict(
    clip=_base_.demo_clip,
    distiller=dict(layers=(1, 2), teacher_fusion=dict(type='mmovar.LayerSum')),
)
