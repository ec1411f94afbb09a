"""Table 5: the temporal convolution beside the attention."""

_base_ = '../hmdb51_b2n.py'
model = dict(distiller=dict(fusion=dict(temporal='parallel')))
