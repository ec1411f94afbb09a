"""The warm-up and the rates are our choice, since the source's differ by data set."""

_base_ = './adamw.py'
train_cfg = dict(total_batch=64, max_epochs=60)
optim_wrapper = dict(
    optimizer=dict(lr=2e-6, weight_decay=0.001, eps=1e-6),
    paramwise_cfg=dict(new_lr=4e-4, decay_all=True),
)
param_scheduler = dict(warmup_epochs=5)
