"""Table 6: ST-Adapter as the student."""

_base_ = '../ssv2_b2n.py'
model = dict(
    backbone=dict(type='mmovar.STAdapterBackbone', hidden=384),
    text_encoder=dict(_delete_=True, type='mmovar.CLIPTextEncoder', frozen=True),
    # At the adapters' rate, a trained fusion on the teacher's side would collapse.
    distiller=dict(teacher_fusion=dict(type='mmovar.LayerSum')),
)
optim_wrapper = dict(paramwise_cfg=dict(new_lr=1e-4))
