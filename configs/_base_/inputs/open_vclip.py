"""FROSTER's pipeline with Open-VCLIP's 28 prompts for each class."""

_base_ = './froster.py'
from mmovar.config.composing import restate

restate(_base_, prompts='open_vclip')
