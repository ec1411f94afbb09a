"""SimVA, few-shot on HMDB-51."""

_base_ = [
    '../_base_/models/simva.py',
    '../_base_/inputs/simva.py',
    '../_base_/datasets/hmdb51_fs.py',
    '../_base_/schedules/simva_fs.py',
]
train_dataloader = dict(dataset=_base_.train_data)
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
_base_.test_pipeline[-1].classes = 'hmdb51'
