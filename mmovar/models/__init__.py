"""The recognizer and the parts for its slots. Importing this package registers them."""

from mmovar.models import backbones, blending, distillers, heads, necks, recognizers, text_encoders
from mmovar.models.features import (
    Batch,
    ClassScores,
    FeatureRequest,
    TextFeatures,
    VideoFeatures,
)

__all__ = [
    'Batch',
    'ClassScores',
    'FeatureRequest',
    'TextFeatures',
    'VideoFeatures',
    'backbones',
    'blending',
    'distillers',
    'heads',
    'necks',
    'recognizers',
    'text_encoders',
]
