"""SimVA's schedule, with the rate that did best on held-out J-HMDB clips at as many steps."""

_base_ = './simva_b2n.py'
optim_wrapper = dict(paramwise_cfg=dict(new_lr=1e-3))
