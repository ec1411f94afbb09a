"""Table 6: AIM as the student."""

_base_ = '../hmdb51_b2n.py'
model = dict(
    backbone=dict(type='mmovar.AIMBackbone', num_frames=8),
    text_encoder=dict(_delete_=True, type='mmovar.CLIPTextEncoder', frozen=True),
    # At the adapters' rate, a trained fusion on the teacher's side would collapse.
    distiller=dict(teacher_fusion=dict(type='mmovar.LayerSum')),
)
optim_wrapper = dict(paramwise_cfg=dict(new_lr=1e-4))
