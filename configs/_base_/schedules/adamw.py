"""What all recipes share: AdamW, a warm-up and a cosine, and mixed precision on a GPU."""

_base_ = '../runtime.py'
train_cfg = dict(type='mmovar.TrainLoop')
optim_wrapper = dict(
    type='mmovar.MixedPrecisionWrapper',
    constructor='mmovar.PretrainedOrNewConstructor',
    optimizer=dict(type='AdamW', betas=(0.9, 0.98), weight_decay=0.01),
)
param_scheduler = dict(type='mmovar.WarmupCosineLR', floor=0.01, convert_to_iter_based=True)
