_base_ = './vifi_clip_zs.py'
train_cfg = dict(type='mmovar.MatchingTrainLoop', keep=0.9)
optim_wrapper = dict(optimizer=dict(lr=5e-6))
test_weights = dict(beta=0.8)
