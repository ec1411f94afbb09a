"""MLKD-CLIP, base-to-novel on Kinetics-400."""

_base_ = [
    '../_base_/models/mlkd_clip.py',
    '../_base_/inputs/froster.py',
    '../_base_/datasets/k400_b2n.py',
    '../_base_/schedules/froster_b2n.py',
]
train_dataloader = dict(dataset=_base_.train_data)
test_dataloader = dict(dataset=dict(benchmarks=_base_.benchmarks))
# Eight times HMDB-51's steps would give the teacher's fusion time to collapse.
model = dict(distiller=dict(teacher_fusion=dict(type='mmovar.LayerSum')))
