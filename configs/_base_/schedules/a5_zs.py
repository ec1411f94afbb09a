"""ViFi-CLIP's epochs, with the batch, rate and decay of A5's one public recipe."""

_base_ = './vifi_clip_zs.py'
train_cfg = dict(total_batch=64)
optim_wrapper = dict(optimizer=dict(lr=1e-4, weight_decay=0.01), paramwise_cfg=dict(decay_all=True))
