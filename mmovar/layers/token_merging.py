"""Bipartite merging of tokens, as TC-CLIP makes its context (Kim et al., 2024)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.layers.precision import without_autocast

_MOST_IN_A_ROUND = 100


def merge_tokens(tokens: Tensor, count: int) -> Tensor:
    """Merge ``[B, N, C]`` into at most ``count`` tokens, each the mean of those that it joins.

    In a round, the even tokens that are nearest to an odd one join it. The other even ones come
    first, by falling cosine, and then the odd ones.
    """
    # A last channel counts the tokens in each sum.
    sums = F.pad(tokens.float(), (0, 1), value=1)
    while (total := sums.shape[1]) > count:
        merged = min(_MOST_IN_A_ROUND, total // 2, total - count)
        even, odd = sums[:, ::2], sums[:, 1::2]
        with torch.no_grad(), without_autocast(tokens.device):
            unit = F.normalize(sums[..., :-1], dim=-1)
            cosines, partners = (unit[:, ::2] @ unit[:, 1::2].mT).max(dim=-1)
            order = cosines.argsort(dim=1, descending=True, stable=True)
        even = even.take_along_dim(order[..., None], dim=1)
        targets = partners.gather(1, order[:, :merged])[..., None].expand(-1, -1, sums.shape[2])
        sums = torch.cat([even[:, merged:], odd.scatter_add(1, targets, even[:, :merged])], dim=1)
    return (sums[..., :-1] / sums[..., -1:]).to(tokens.dtype)
