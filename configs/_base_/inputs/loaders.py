"""A device takes at most ``batch_size`` clips at a time. ``train_cfg.total_batch`` sets a step."""

train_dataloader = dict(batch_size=4, num_workers=8, sampler=dict(type='mmovar.SeededSampler'))
test_dataloader = dict(
    batch_size=4,
    num_workers=8,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='mmovar.EvaluationSuite'),
)
