"""ViFi-CLIP's test pipeline with the model's own prompts, which for CLIP are bare names."""

_base_ = './vifi_clip.py'
from mmovar.config.composing import restate

restate(_base_, prompts=None)
train_dataloader = None
