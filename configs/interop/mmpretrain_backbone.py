"""mmpretrain's MobileNetV2 under SimVA's neck and head. Its ``init_cfg`` takes weights as usual."""

_base_ = './stock_data.py'
model = dict(
    backbone=dict(
        type='mmovar.ForeignBackbone', model=dict(type='mmpretrain.MobileNetV2'), channels=1280
    ),
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),
)
