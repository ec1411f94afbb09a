"""Table 4: one loss on the sum of the layers."""

_base_ = '../ucf101_b2n.py'
model = dict(distiller=dict(fusion=dict(type='mmovar.LayerSum')))
