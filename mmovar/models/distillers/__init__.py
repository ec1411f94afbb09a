"""Distillers: losses that keep a student near frozen CLIP. Only training calls them."""

from mmovar.models.distillers.multi_layer import MultiLayerDistiller
from mmovar.models.distillers.residual import ResidualDistiller
