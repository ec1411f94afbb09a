"""BDC-CLIP's descriptor of a set of tokens (Long et al., 2025)."""

import torch
from torch import Tensor, nn

from mmovar.layers.precision import without_autocast


class TokenReduction(nn.Sequential):
    """``W · LN(token)``, in float32, which the descriptor's tiny distances need."""

    def __init__(self, embed_dim: int, channels: int) -> None:
        super().__init__(nn.LayerNorm(embed_dim), nn.Linear(embed_dim, channels, bias=False))

    def forward(self, input: Tensor) -> Tensor:
        with without_autocast(input.device):
            return super().forward(input.float())


def distance_covariance(tokens: Tensor, summary: Tensor) -> Tensor:
    """Describe ``tokens [..., N, C]`` by the distances between channels, as ``[..., C(C+1)/2]``.

    A token counts by its likeness to ``summary [..., C]``.
    """
    count, channels = tokens.shape[-2:]
    with without_autocast(tokens.device):
        weighted = tokens * (tokens @ summary[..., None] / channels**0.5).softmax(dim=-2)
        gram = weighted.mT @ weighted
        norms = gram.diagonal(dim1=-2, dim2=-1)
        squares = (norms[..., :, None] + norms[..., None, :] - 2 * gram).clamp(min=0)
        distances = (squares / (2 * count) + 1e-5).sqrt()
        means = distances.mean(dim=-1, keepdim=True)
        centred = distances - means - means.mT + means.mean(dim=-2, keepdim=True)
    rows, columns = torch.triu_indices(channels, channels, device=tokens.device)
    return centred.flatten(-2).index_select(-1, rows * channels + columns)
