_base_ = './adamw.py'
train_cfg = dict(total_batch=64, max_epochs=11)
optim_wrapper = dict(optimizer=dict(lr=2e-6, weight_decay=0.001))
param_scheduler = dict(warmup_epochs=5)
