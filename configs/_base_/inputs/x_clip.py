"""ViFi-CLIP's pipeline, with bare names."""

_base_ = './simva.py'
from mmovar.config.composing import restate

restate(_base_, num_frames=32, prompts='name')
