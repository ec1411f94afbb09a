"""Table 7: 50 sampled classes."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(sampler=dict(budget=50)))
test_evaluator = dict(top_classes=50)
