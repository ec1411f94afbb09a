"""The source has no such recipe. This is ViFi-CLIP's, without the labels."""

_base_ = './vifi_clip_fs.py'
train_cfg = dict(type='mmovar.MatchingTrainLoop', keep=0.9)
