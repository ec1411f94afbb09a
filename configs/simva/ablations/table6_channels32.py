"""Table 6: a volume of 32 channels."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(channels=32))
