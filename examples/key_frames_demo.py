"""The new head on the demo's videos. Run it with ``PYTHONPATH=examples``."""

_base_ = '../configs/mlkd_clip/demo.py'
custom_imports = dict(imports=['mmovar', 'key_frames'])
model = dict(head=dict(type='mmovar.KeyFrameHead'))
