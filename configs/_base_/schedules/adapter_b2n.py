"""No recipe is published for adapters here. This is FROSTER's, with a rate for new weights."""

_base_ = './froster_b2n.py'
optim_wrapper = dict(paramwise_cfg=dict(new_lr=1e-4))
