_base_ = './vifi_clip_zs.py'
optim_wrapper = dict(paramwise_cfg=dict(new_lr=8e-5))
