"""Launch embedding.c."""

import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.cpu.library import floats, library


def embed_maps(maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve ``[N, H, W]`` with ``[C, 1, K, K]`` to ``[N, H, W, C]``, with no gradient.

    K is odd, and the maps are padded with zeros.
    """
    channels, lanes = len(bias), library().lanes
    taps = F.pad(weight.flatten(1).t(), (0, -channels % lanes))
    inputs = floats(maps, taps, F.pad(bias, (0, -channels % lanes)))
    out = inputs[0].new_empty(*maps.shape, taps.shape[1])
    library().launch(
        'embed_maps', *maps.shape, weight.shape[-1], taps.shape[1] // lanes, *inputs, out
    )
    return out[..., :channels]
