"""The source's one recipe, whose 30,000 steps are 32 epochs of Kinetics-400."""

_base_ = './adamw.py'
train_cfg = dict(total_batch=256, max_epochs=32)
optim_wrapper = dict(
    optimizer=dict(lr=4e-4, betas=(0.9, 0.999), weight_decay=0.05),
    paramwise_cfg=dict(decay_all=True),
)
param_scheduler = dict(warmup_epochs=0, floor=0)
