_base_ = './clip.py'
model = dict(backbone=dict(type='mmovar.AIMBackbone', num_frames=8))
