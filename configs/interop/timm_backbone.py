"""A timm backbone under SimVA's neck and head."""

_base_ = './stock_data.py'
model = dict(
    backbone=dict(
        type='mmovar.ForeignBackbone',
        model=dict(type='timm.resnet18.a1_in1k', pretrained=True),
        channels=512,
    ),
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),
)
