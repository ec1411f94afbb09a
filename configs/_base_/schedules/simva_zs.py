_base_ = './adamw.py'
train_cfg = dict(total_batch=64, max_epochs=5)
optim_wrapper = dict(optimizer=dict(lr=2e-6), paramwise_cfg=dict(new_lr=1e-5))
param_scheduler = dict(warmup_epochs=1)
