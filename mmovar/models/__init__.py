"""The recognizer and the parts for its slots. Importing this package registers them."""

from mmovar.models import backbones, blending, distillers, heads, necks, recognizers, text_encoders
from mmovar.models.features import (
    Abilities,
    Batch,
    ClassScores,
    FeatureRequest,
    TextFeatures,
    VideoFeatures,
)
