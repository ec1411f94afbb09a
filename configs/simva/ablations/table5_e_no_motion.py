"""Table 5, row E: no motion modulation."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(motion=False))
