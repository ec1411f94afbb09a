_base_ = './fine_tuned_clip.py'
model = dict(
    backbone=dict(frozen=True),
    text_encoder=dict(type='mmovar.A5TextEncoder'),
    head=dict(
        type='mmovar.FusionHead', num_frames=16, temperature=0.07, residual=False, small=False
    ),
)
