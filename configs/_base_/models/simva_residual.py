"""Ours, and not the paper's. See docs/methods/simva_residual.md."""

_base_ = './fine_tuned_clip.py'
model = dict(
    backbone=dict(patches='shares'),
    neck=dict(type='mmovar.ResidualVolumeNeck', channels=16, heads=2, depth=1),
    head=dict(type='mmovar.ResidualVolumeHead'),
)
