"""Table 5, row F: a Transformer block over time in place of Mamba."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(temporal='transformer'))
