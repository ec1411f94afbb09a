"""Plain PyTorch modules, with no OpenMMLab import."""

from mmovar.layers.feature_aggregator import FeatureAggregator
from mmovar.layers.volume_aggregator import VolumeAggregator

__all__ = ['FeatureAggregator', 'VolumeAggregator']
