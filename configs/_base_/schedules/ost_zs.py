_base_ = './vifi_clip_zs.py'
optim_wrapper = dict(paramwise_cfg=dict(decay_all=True))
