"""What MMEngine's Runner is given for training. Importing this package registers it."""

from mmovar.engine.checkpoint_hook import CheckpointHook
from mmovar.engine.data_parallel import DataParallel
from mmovar.engine.mixed_precision import MixedPrecisionWrapper
from mmovar.engine.optimizer_groups import PretrainedOrNewConstructor
from mmovar.engine.samplers import SeededSampler, StepBatchSampler
from mmovar.engine.schedule import WarmupCosineLR
from mmovar.engine.split_check import SplitCheckHook
from mmovar.engine.train_loop import TrainLoop

__all__ = [
    'CheckpointHook',
    'DataParallel',
    'MixedPrecisionWrapper',
    'PretrainedOrNewConstructor',
    'SeededSampler',
    'SplitCheckHook',
    'StepBatchSampler',
    'TrainLoop',
    'WarmupCosineLR',
]
