"""Table 4: a loss for each layer, with no fusion."""

_base_ = '../ssv2_b2n.py'
model = dict(distiller=dict(fusion=None))
