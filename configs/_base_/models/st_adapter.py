_base_ = './clip.py'
model = dict(backbone=dict(type='mmovar.STAdapterBackbone', hidden=384))
