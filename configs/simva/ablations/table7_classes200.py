"""Table 7: 200 sampled classes."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(sampler=dict(budget=200)))
test_evaluator = dict(top_classes=200)
