"""Metrics and their reports. Importing this package registers them."""

from mmovar.training.metrics.metric import OpenVocabMetric
