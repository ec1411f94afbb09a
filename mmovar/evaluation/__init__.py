"""Metrics and their reports. Importing this package registers them."""

from mmovar.evaluation.metric import OpenVocabMetric

__all__ = ['OpenVocabMetric']
