_base_ = './adamw.py'
train_cfg = dict(total_batch=64, max_epochs=12)
optim_wrapper = dict(
    optimizer=dict(lr=3.33e-6, weight_decay=0.001),
    paramwise_cfg=dict(new_lr=3.33e-5, decay_all=True),
)
param_scheduler = dict(warmup_epochs=2)
