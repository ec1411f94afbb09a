_base_ = './fine_tuned_clip.py'
model = dict(
    head=dict(label_smoothing=0.1),
    data_preprocessor=dict(blending=dict(type='mmovar.MixupCutmix', mixup=0.8, cutmix=1.0)),
)
