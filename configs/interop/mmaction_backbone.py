"""MMAction2's SlowOnly under SimVA's neck and head. Its ``pretrained`` takes weights as usual."""

_base_ = './stock_data.py'
model = dict(
    backbone=dict(
        type='mmovar.ForeignBackbone',
        model=dict(type='ResNet3dSlowOnly', depth=18, pretrained=None),
        channels=512,
        takes_clips=True,
    ),
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),
)
