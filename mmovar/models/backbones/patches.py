"""The ways to read an embedding for each patch from an image tower. See docs/methods/simva.md."""

from collections.abc import Sequence

import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from mmovar.errors import InputError
from mmovar.models.encoders.families import ImageTower

READINGS = ('shares', 'tokens', 'cat_seg', 'unmixed')


def check_reading(reading: str, family: ImageTower) -> None:
    """Refuse a reading that is unknown, or that this family of towers doesn't have."""
    if reading not in READINGS:
        raise InputError(f'model.backbone.patches is {reading!r}. Use {", ".join(READINGS)}.')
    has_cat_seg = family.opens_blocks and not family.reads_patches
    if not dict(shares=family.has_shares, cat_seg=has_cat_seg).get(reading, True):
        raise InputError(
            f"This model's image tower is {family.name}, which has no patches={reading!r}. Use a "
            'model such as clip, or set model.backbone.patches=tokens.'
        )


def read_patches(
    reading: str, family: ImageTower, states: Sequence[Tensor], frames: Tensor, grid: int | None
) -> Tensor:
    """Return embeddings ``[F, H, W, D]`` for frames whose own embeddings are ``[F, D]``.

    ``states`` are as for :meth:`ImageTower.shares`.
    """

    def on_grid(patches: Tensor) -> Tensor:
        patches = patches.unflatten(1, family.grid_size)
        if grid is None:
            return patches
        maps = F.adaptive_avg_pool2d(rearrange(patches, 'f h w c -> f c h w'), grid)
        return rearrange(maps, 'f c h w -> f h w c')

    if reading == 'shares':
        shares = family.shares(states)
        shares = shares.shape[1] * on_grid(shares).float()
        # What no patch accounts for is spread evenly, so their mean is the frame's embedding.
        return shares - shares.mean(dim=(1, 2), keepdim=True) + frames[:, None, None]
    before, patches = states[-2], slice(family.prefix_tokens, None)
    if reading == 'cat_seg':
        tokens = family.values_added_to(before[:, patches], before[:, :1])
    elif reading == 'unmixed':
        tokens = family.unmixed(before[:, patches])
    else:
        tokens = states[-1][:, patches]
    return family.project_patches(on_grid(family.last_norm(tokens)))
