"""SimVA, few-shot on SSv2."""

_base_ = [
    '../_base_/models/simva.py',
    '../_base_/inputs/simva.py',
    '../_base_/datasets/ssv2_fs.py',
    '../_base_/schedules/simva_fs.py',
]
train_dataloader = dict(dataset=_base_.train_data)
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
_base_.test_pipeline[-1].classes = 'ssv2'
_base_.train_dataloader.dataset.pipeline[2].probability = 0  # A flip would swap left and right.
