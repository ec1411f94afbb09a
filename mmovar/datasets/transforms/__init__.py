"""Transforms that mix with MMAction2's own. Each random choice holds for a whole clip."""

from mmovar.datasets.transforms.color import ColorJitter, Grayscale
from mmovar.datasets.transforms.geometry import Flip, MultiScaleCrop, RandomCrop
from mmovar.datasets.transforms.loading import LoadClip
from mmovar.datasets.transforms.vocabulary import AttachVocabulary

__all__ = [
    'AttachVocabulary',
    'ColorJitter',
    'Flip',
    'Grayscale',
    'LoadClip',
    'MultiScaleCrop',
    'RandomCrop',
]
