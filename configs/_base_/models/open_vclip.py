_base_ = './fine_tuned_clip.py'
model = dict(
    type='mmovar.InterpolatedWeightsRecognizer',
    backbone=dict(type='mmovar.OpenVCLIPBackbone'),
    text_encoder=dict(frozen=True),
    head=dict(average='logits'),
)
