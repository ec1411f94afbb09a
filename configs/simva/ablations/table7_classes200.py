"""Table 7: 200 sampled classes."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(sampler=dict(budget=200)))
