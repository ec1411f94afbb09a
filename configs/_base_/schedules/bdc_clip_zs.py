_base_ = './adamw.py'
train_cfg = dict(total_batch=256, max_epochs=10)
optim_wrapper = dict(
    optimizer=dict(lr=4e-6, weight_decay=0.001, eps=1e-6),
    paramwise_cfg=dict(new_lr=4e-4, head_lr=2e-4, decay_all=True),
)
param_scheduler = dict(warmup_epochs=0)
