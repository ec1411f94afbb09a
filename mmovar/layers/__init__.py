"""Plain PyTorch modules, with no OpenMMLab import."""

from mmovar.layers.feature_aggregator import FeatureAggregator
from mmovar.layers.multiply_adds import count_multiply_adds
from mmovar.layers.volume_aggregator import VolumeAggregator
