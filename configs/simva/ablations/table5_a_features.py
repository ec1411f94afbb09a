"""Table 5, row A: aggregate image features in place of similarities."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(_delete_=True, type='mmovar.FeatureAggregationNeck', channels=64))
test_evaluator = dict(top_classes=None)  # This neck samples no classes.
