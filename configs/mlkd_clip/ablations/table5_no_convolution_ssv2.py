"""Table 5: fusion without the temporal convolution."""

_base_ = '../ssv2_b2n.py'
model = dict(distiller=dict(fusion=dict(temporal=None)))
