"""Text encoders: a vocabulary in, ``TextFeatures`` out."""

from mmovar.models.text_encoders.clip import CLIPTextEncoder

__all__ = ['CLIPTextEncoder']
