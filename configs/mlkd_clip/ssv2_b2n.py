"""MLKD-CLIP, base-to-novel on SSv2."""

_base_ = [
    '../_base_/models/mlkd_clip.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/ssv2_b2n.py',
    '../_base_/schedules/froster_b2n.py',
]
train_dataloader = dict(dataset=_base_.train_data)
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
_base_.test_pipeline[-1].classes = 'ssv2'
_base_.train_dataloader.dataset.pipeline[2].probability = 0  # A flip would swap left and right.
train_cfg = dict(total_batch=16)
test_weights = dict(average_from=None)
