"""Table 5, row D: temporal aggregation alone."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(spatial=False, motion=False))
