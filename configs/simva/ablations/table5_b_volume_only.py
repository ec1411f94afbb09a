"""Table 5, row B: the similarity volume, with no aggregation."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(depth=0))
