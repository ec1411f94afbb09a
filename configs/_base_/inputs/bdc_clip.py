"""ViFi-CLIP's pipeline, with two prompts a class, of which a step draws one."""

_base_ = './simva.py'
from mmovar.config.composing import restate

restate(_base_, num_frames=32, prompts='bdc_clip')
