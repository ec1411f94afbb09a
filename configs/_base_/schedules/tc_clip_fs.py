_base_ = './x_clip_fs.py'
optim_wrapper = dict(paramwise_cfg=dict(decay_all=True))
