"""Text encoders: a vocabulary in, ``TextFeatures`` out."""

from mmovar.models.text_encoders.a5 import A5TextEncoder
from mmovar.models.text_encoders.clip import CLIPTextEncoder
from mmovar.models.text_encoders.tc_clip import TCCLIPTextEncoder
from mmovar.models.text_encoders.vita_clip import VitaCLIPTextEncoder
from mmovar.models.text_encoders.x_clip import XCLIPTextEncoder
