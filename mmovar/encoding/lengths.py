"""Tell a clip from a long video. It needs no PyTorch."""

import math
from contextlib import suppress

from mmovar.video import VideoError, probe
from mmovar.video.source import Source

LONGEST_CLIP = 10.5
"""In seconds. Kinetics' clips, of ten, are the longest that models are trained to sum up."""


def is_long(source: Source) -> bool:
    """One that doesn't state its length may be. One that can't be read fails later."""
    with suppress(VideoError):
        return (probe(source).duration or math.inf) > LONGEST_CLIP
    return False
