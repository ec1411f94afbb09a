"""Recognizers: the wiring between the slots."""

from mmovar.models.recognizers.interpolated import InterpolatedWeightsRecognizer
from mmovar.models.recognizers.open_vocab import OpenVocabRecognizer
