"""simva_residual (ours), few-shot on SSv2."""

_base_ = [
    '../_base_/models/simva_residual.py',
    '../_base_/inputs/simva.py',
    '../_base_/datasets/ssv2_fs.py',
    '../_base_/schedules/simva_fs.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
