_base_ = './adamw.py'
train_cfg = dict(total_batch=32, max_epochs=12)
optim_wrapper = dict(optimizer=dict(lr=3.33e-6, betas=(0.9, 0.999)), clip_grad=dict(max_norm=1.0))
param_scheduler = dict(warmup_epochs=2)
default_hooks = dict(checkpoint=dict(max_keep_ckpts=-1))
test_weights = dict(average_from=2)
