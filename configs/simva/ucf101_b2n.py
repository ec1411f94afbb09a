"""SimVA, base-to-novel on UCF-101."""

_base_ = [
    '../_base_/models/simva.py',
    '../_base_/inputs/simva.py',
    '../_base_/datasets/ucf101_b2n.py',
    '../_base_/schedules/simva_b2n.py',
]
train_dataloader = dict(dataset=_base_.train_data)
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
_base_.test_pipeline[-1].classes = 'ucf101'
