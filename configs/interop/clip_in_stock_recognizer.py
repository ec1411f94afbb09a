"""Any of our CLIP backbones under MMAction2's own recognizer and closed-set head."""

_base_ = '../_base_/stock_k400.py'
model = dict(
    type='Recognizer3D',
    backbone=dict(
        type='mmovar.OpenVCLIPBackbone',
        clip=dict(architecture='ViT-B-16-quickgelu', weights='openai'),
    ),
    cls_head=dict(type='I3DHead', in_channels=512, num_classes=400, average_clips='prob'),
    data_preprocessor=dict(
        type='ActionDataPreprocessor',
        mean=[122.771, 116.746, 104.094],
        std=[68.501, 66.632, 70.323],
        format_shape='NCTHW',
    ),
)
