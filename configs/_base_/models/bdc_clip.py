_base_ = './fine_tuned_clip.py'
model = dict(
    backbone=dict(type='mmovar.JointAttentionBackbone', joint_blocks=(4, 8, 12)),
    text_encoder=dict(words=True),
    neck=dict(type='mmovar.DistanceCovarianceNeck'),
    head=dict(type='mmovar.BDCHead', training_classes=None, label_smoothing=0.1),
)
