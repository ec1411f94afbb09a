"""SimVA's pipeline with 32 frames, and "a photo of a {name}." for a prompt."""

_base_ = './simva.py'
from mmovar.config.composing import restate

restate(_base_, num_frames=32, prompts='photo')
