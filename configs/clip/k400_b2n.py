"""Frozen CLIP, base-to-novel on Kinetics-400."""

_base_ = [
    '../_base_/models/clip.py',
    '../_base_/inputs/clip.py',
    '../_base_/datasets/k400_b2n.py',
    '../_base_/runtime.py',
]
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
