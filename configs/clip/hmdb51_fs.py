"""Frozen CLIP, on the few-shot setting's test list of HMDB-51."""

_base_ = [
    '../_base_/models/clip.py',
    '../_base_/inputs/clip.py',
    '../_base_/datasets/hmdb51_fs.py',
    '../_base_/runtime.py',
]
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
_base_.test_pipeline[-1].classes = 'hmdb51'
