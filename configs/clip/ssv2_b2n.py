"""Frozen CLIP, base-to-novel on SSv2."""

_base_ = [
    '../_base_/models/clip.py',
    '../_base_/inputs/clip.py',
    '../_base_/datasets/ssv2_b2n.py',
    '../_base_/runtime.py',
]
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
_base_.test_pipeline[-1].classes = 'ssv2'
