"""simva_residual (ours), zero-shot: SimVA's recipe on Kinetics-400."""

_base_ = [
    '../_base_/models/simva_residual.py',
    '../_base_/inputs/simva.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/simva_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
model = dict(neck=dict(sampler=dict(type='mmovar.TopClassSampler', budget=100)))
test_evaluator = dict(top_classes=100)
