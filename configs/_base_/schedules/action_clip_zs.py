_base_ = './adamw.py'
train_cfg = dict(total_batch=128, max_epochs=50)
optim_wrapper = dict(
    optimizer=dict(lr=5e-6, weight_decay=0.2), paramwise_cfg=dict(new_lr=5e-5, decay_all=True)
)
param_scheduler = dict(warmup_epochs=5, floor=0)
