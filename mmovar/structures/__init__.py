"""The small typed values that pass between data sets, samplers, models and metrics."""

from mmovar.structures.draw import Draw
from mmovar.structures.subset import Subset
from mmovar.structures.vocabulary import Vocabulary

__all__ = ['Draw', 'Subset', 'Vocabulary']
