"""ViFi-CLIP's pipeline and prompt, with 16 frames."""

_base_ = './simva.py'
from mmovar.config.composing import restate

restate(_base_, prompts='photo')
