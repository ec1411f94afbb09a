"""Data sets whose samples carry their vocabulary. Importing this registers them."""

from mmovar.datasets import transforms
from mmovar.datasets.benchmark import BenchmarkDataset
from mmovar.datasets.open_vocab import OpenVocabDataset
from mmovar.datasets.suite import EvaluationSuite
