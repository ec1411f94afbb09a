"""ST-Adapter, base-to-novel on HMDB-51."""

_base_ = [
    '../_base_/models/st_adapter.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/hmdb51_b2n.py',
    '../_base_/schedules/adapter_b2n.py',
]
train_dataloader = dict(dataset=_base_.train_data)
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
_base_.test_pipeline[-1].classes = 'hmdb51'
