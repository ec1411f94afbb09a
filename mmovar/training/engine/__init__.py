"""What MMEngine's Runner is given for training. Importing this package registers it."""

from mmovar.training.engine.checkpoint_hook import CheckpointHook
from mmovar.training.engine.data_parallel import DataParallel
from mmovar.training.engine.matching_loop import MatchingTrainLoop
from mmovar.training.engine.mixed_precision import MixedPrecisionWrapper
from mmovar.training.engine.optimizer_groups import PretrainedOrNewConstructor
from mmovar.training.engine.pictures import PicturesHook
from mmovar.training.engine.samplers import SeededSampler, StepBatchSampler
from mmovar.training.engine.schedule import WarmupCosineLR
from mmovar.training.engine.split_check import SplitCheckHook
from mmovar.training.engine.train_loop import TrainLoop
