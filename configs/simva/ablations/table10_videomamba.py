"""Table 10: one sequence of all patches for each class, scanned both ways, and no Swin."""

_base_ = '../k400_zs.py'
model = dict(neck=dict(spatial=False, temporal='videomamba'))
