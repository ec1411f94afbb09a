_base_ = './fine_tuned_clip.py'
model = dict(backbone=dict(frozen=True), text_encoder=dict(frozen=True))
