"""ViFi-CLIP's pipeline, with sixteen templates."""

_base_ = './simva.py'
from mmovar.config.composing import restate

restate(_base_, num_frames=32, prompts='action_clip')
