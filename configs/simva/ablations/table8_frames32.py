"""Table 8: 32 frames."""

_base_ = '../k400_zs.py'
from mmovar.config.composing import restate

restate(_base_, num_frames=32)
