"""simva_residual (ours), base-to-novel on Kinetics-400."""

_base_ = [
    '../_base_/models/simva_residual.py',
    '../_base_/inputs/simva.py',
    '../_base_/datasets/k400_b2n.py',
    '../_base_/schedules/simva_residual_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
