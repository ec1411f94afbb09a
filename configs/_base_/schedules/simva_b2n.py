_base_ = './adamw.py'
train_cfg = dict(total_batch=32, max_epochs=12)
optim_wrapper = dict(optimizer=dict(lr=2e-6), paramwise_cfg=dict(new_lr=1e-4))
param_scheduler = dict(warmup_epochs=2)
