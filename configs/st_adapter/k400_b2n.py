"""ST-Adapter, base-to-novel on Kinetics-400."""

_base_ = [
    '../_base_/models/st_adapter.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/k400_b2n.py',
    '../_base_/schedules/adapter_b2n.py',
]
from mmovar.config.composing import use_data

use_data(_base_)
