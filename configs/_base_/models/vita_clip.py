_base_ = './fine_tuned_clip.py'
model = dict(
    backbone=dict(type='mmovar.VitaCLIPBackbone', num_frames=8),
    text_encoder=dict(type='mmovar.VitaCLIPTextEncoder', training_classes=None),
)
