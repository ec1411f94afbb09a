_base_ = './vifi_clip_fs.py'
optim_wrapper = dict(paramwise_cfg=dict(new_lr=2e-5))
