"""Necks: those that score classes, and MLKD-CLIP's, which fuse layers for its distiller."""

from mmovar.models.necks.class_sampling import AdaptiveShortlist, TopClassSampler
from mmovar.models.necks.distance_covariance import DistanceCovarianceNeck
from mmovar.models.necks.feature_aggregation import FeatureAggregationNeck
from mmovar.models.necks.layer_fusion import LayerSum, LayerwiseFusion
from mmovar.models.necks.residual_volume import ResidualVolumeNeck
from mmovar.models.necks.similarity_volume import SimilarityVolumeNeck
