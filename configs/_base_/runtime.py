"""Logging, checkpoints and the distributed set-up."""

custom_imports = dict(imports=['mmovar'])
default_scope = 'mmaction'

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=20),
    checkpoint=dict(type='mmovar.CheckpointHook', max_keep_ckpts=2),
    split_check=dict(type='mmovar.SplitCheckHook'),
)
log_processor = dict(window_size=20, mean_pattern='.*(loss|time|acc|recall|variance|grad_norm).*')
visualizer = dict(type='ActionVisualizer', vis_backends=[dict(type='LocalVisBackend')])

env_cfg = dict(mp_cfg=dict(mp_start_method='fork'), dist_cfg=dict(backend='nccl'))
model_wrapper_cfg = dict(type='mmovar.DataParallel')
randomness = dict(seed=0)

test_cfg = dict(type='TestLoop')
test_evaluator = dict(type='mmovar.OpenVocabMetric')
