_base_ = './fine_tuned_clip.py'
model = dict(
    backbone=dict(patches='shares'),
    neck=dict(type='mmovar.SimilarityVolumeNeck', channels=64, depth=2),
    head=dict(type='mmovar.VolumeHead', predict_with='sum'),
)
