_base_ = './simva.py'
model = dict(
    distiller=dict(
        type='mmovar.MultiLayerDistiller',
        layers=(2, 6, 8, 12),
        fusion=dict(type='mmovar.LayerwiseFusion'),
        teacher_fusion=dict(type='mmovar.LayerSum'),
        weight=2.0,
    ),
)
