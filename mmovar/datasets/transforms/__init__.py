"""Transforms that mix with MMAction2's own. But for RandAugment, each treats a clip as a whole."""

from mmovar.datasets.transforms.color import ColorJitter, Grayscale
from mmovar.datasets.transforms.geometry import (
    Flip,
    Letterbox,
    MultiScaleCrop,
    RandomCrop,
    RandomResizedCrop,
)
from mmovar.datasets.transforms.loading import LoadClip
from mmovar.datasets.transforms.rand_augment import RandAugment
from mmovar.datasets.transforms.scale import Scale
from mmovar.datasets.transforms.vocabulary import AttachVocabulary
