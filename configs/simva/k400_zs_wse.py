"""SimVA, zero-shot, tested with weight-space ensembling. It tests what k400_zs.py trained."""

_base_ = './k400_zs.py'
test_weights = dict(beta=0.8)
