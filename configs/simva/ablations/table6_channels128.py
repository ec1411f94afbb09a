"""Table 6: a volume of 128 channels."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(channels=128))
