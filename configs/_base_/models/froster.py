_base_ = './fine_tuned_clip.py'
model = dict(
    backbone=dict(type='mmovar.OpenVCLIPBackbone'),
    text_encoder=dict(train_tokens=True),
    head=dict(average='logits'),
    distiller=dict(type='mmovar.ResidualDistiller', weight=2.0),
)
