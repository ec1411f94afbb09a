"""ViFi-CLIP's pipeline, with eight sentences a class where the benchmark has them."""

_base_ = './simva.py'
from mmovar.config.composing import restate

restate(_base_, num_frames=32, prompts='ost')
