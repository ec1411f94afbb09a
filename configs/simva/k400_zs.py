"""SimVA, zero-shot: train on Kinetics-400, test on HMDB-51, UCF-101 and Kinetics-600."""

_base_ = [
    '../_base_/models/simva.py',
    '../_base_/inputs/simva.py',
    '../_base_/datasets/k400_zs.py',
    '../_base_/schedules/simva_zs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
model = dict(neck=dict(sampler=dict(type='mmovar.TopClassSampler', budget=100)))
test_evaluator = dict(top_classes=100)
