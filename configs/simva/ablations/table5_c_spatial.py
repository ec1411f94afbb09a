"""Table 5, row C: spatial aggregation alone."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(temporal=None, motion=False))
