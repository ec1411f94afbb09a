_base_ = './fine_tuned_clip.py'
model = dict(
    backbone=dict(type='mmovar.OpenVCLIPBackbone'),
    text_encoder=dict(train_tokens=True),
    distiller=dict(
        type='mmovar.MultiLayerDistiller',
        layers=(2, 6, 8, 12),
        fusion=dict(type='mmovar.LayerwiseFusion'),
        weight=2.0,
    ),
)
