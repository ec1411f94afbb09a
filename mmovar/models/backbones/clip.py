"""The pre-trained image encoder, frame by frame."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from einops import rearrange
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.backbones.patches import check_reading, read_patches
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.families import ImageTower, image_adapter
from mmovar.models.encoders.families.image_tower import SHARED_BLOCKS
from mmovar.models.features import FeatureRequest, VideoFeatures
from mmovar.models.parts import run_block
from mmovar.registry import MODELS


@MODELS.register_module()
class CLIPBackbone(nn.Module):
    """The model's ViT on each frame. Subclasses add time by overriding :meth:`block`.

    Args:
        clip: The recognizer supplies it. Under a stock recognizer, give the same entry here.
        frozen: Keep the pre-trained weights as they are.
        patches: What a patch's embedding is: its ``'shares'`` of the frame's, the last block's
            ``'tokens'``, or its value in that block, by the ``'cat_seg'`` or ``'unmixed'`` path.
        recompute: Save memory by running each block again in the backward pass.
        grid: Average the patches to this many rows and columns.
    """

    works_inside_blocks: ClassVar[bool] = False
    needs_class_token: ClassVar[bool] = False

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        frozen: bool = False,
        patches: str = 'tokens',
        recompute: bool = False,
        grid: int | None = None,
    ) -> None:
        super().__init__()
        self.tower = CLIPSource.of(clip).towers[0]
        family = self.family
        if self.works_inside_blocks and not family.opens_blocks:
            raise InputError(
                f'{type(self).__name__} works inside the blocks, and needs plain attention there. '
                "This model's isn't plain: PE-Core's and EVA's have rotary positions. Use a method "
                'with mmovar.CLIPBackbone, such as SimVA or ViFi-CLIP, or a model such as siglip.'
            )
        if self.needs_class_token and (family.prefix_tokens != 1 or family.reads_patches):
            raise InputError(
                f'{type(self).__name__} works through a class token, and this model, like SigLIP, '
                'reads a frame from its patches. Use a model such as clip or xclip-towers.'
            )
        if grid is not None and grid not in range(1, min(family.grid_size) + 1):
            raise InputError(
                f'model.backbone.grid is {grid!r}, but this model has {min(family.grid_size)} '
                'patches to a side. Set it to a whole number from 1 to that, or to None.'
            )
        check_reading(patches, family)
        self.has_shares = family.has_shares and not self.works_inside_blocks
        if patches == 'shares' and not self.has_shares:
            raise InputError(
                f'{type(self).__name__} changes what the blocks attend to, so it has no shares. '
                'Use mmovar.CLIPBackbone, or set model.backbone.patches=tokens.'
            )
        if frozen:
            self.tower.requires_grad_(False)
        self.patches = patches
        self.recompute = recompute
        self.grid = grid
        self.width = family.width
        self.depth = family.depth

    @property
    def family(self) -> ImageTower:
        """The adapter through which the tower is run."""
        return image_adapter(self.tower)

    @property
    def sees_frames_alone(self) -> bool:
        """Whether a frame's features are the same in any clip, so that they can be kept."""
        steps = ('extract', 'embed', 'mark_time', 'block', 'block_with_context')
        return all(getattr(type(self), step) is getattr(CLIPBackbone, step) for step in steps)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map clips ``[B, 3, T, h, w]`` to ``[B, D, T, 1, 1]`` for MMAction2's own heads.

        Single frames ``[B, 3, h, w]`` give ``[B, D, 1, 1]``.
        """
        if inputs.ndim == 4:
            return self(inputs[:, :, None])[:, :, 0]
        return rearrange(self.extract(inputs, FeatureRequest()).frames, 'b t d -> b d t 1 1')

    def extract(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        """Encode clips ``[B, 3, T, height, width]``."""
        tokens = self.embed(clips)
        layers, context, states = {}, None, [tokens.flatten(0, 1)]
        for index in range(self.depth):
            tokens, context = run_block(
                self.block_with_context, tokens, context, index, recompute=self.recompute
            )
            states = [*states[-SHARED_BLOCKS:], tokens.flatten(0, 1)]
            if index + 1 in request.layers:
                layers[index + 1] = tokens
        frames, by_clip = self.family.pool(states[-1]), (-1, tokens.shape[1])
        features = VideoFeatures(frames.unflatten(0, by_clip), layers=layers)
        if context is not None:
            features.context = self.family.project_patches(self.family.last_norm(context))
        if request.patches:
            patches = read_patches(self.patches, self.family, states, frames, self.grid)
            features.patches = patches.unflatten(0, by_clip)
        if request.shares:
            shares = read_patches('shares', self.family, states, frames, None)
            features.shares = shares.unflatten(0, by_clip)
        return features

    def embed(self, clips: Tensor) -> Tensor:
        """Return the first block's tokens ``[B, T, N, C]``, any class token first."""
        family = self.family
        size, expected = tuple(clips.shape[-2:]), family.image_size
        if size != expected:
            raise InputError(
                f'The frames are {size[0]}×{size[1]}, but this model takes '
                f"{expected[0]}×{expected[1]}. Set the pipeline's crop size to that; in mmovar's "
                f'configs, with --cfg-options image_size={expected[0]}.'
            )
        tokens = family.embed(rearrange(clips, 'b c t h w -> (b t) c h w'))
        return family.first_norm(self.mark_time(tokens.unflatten(0, (-1, clips.shape[2]))))

    def mark_time(self, tokens: Tensor) -> Tensor:
        """Tell embedded tokens ``[B, T, N, C]`` which frame they are in. CLIP doesn't."""
        return tokens

    def add_times(self, tokens: Tensor, table: Tensor) -> Tensor:
        """Add a row of ``table [T, 1, C]`` to each frame's tokens."""
        if tokens.shape[1] != len(table):
            raise InputError(
                f'The clips have {tokens.shape[1]} frames, but this {type(self).__name__} takes '
                f"{len(table)}. Give the backbone the pipeline's num_frames."
            )
        return tokens + table

    def block(self, tokens: Tensor, index: int) -> Tensor:
        """Apply one block to tokens ``[B, T, N, C]``."""
        return self.family.block(tokens.flatten(0, 1), index).view_as(tokens)

    def block_with_context(
        self, tokens: Tensor, context: Tensor | None, index: int
    ) -> tuple[Tensor, Tensor | None]:
        """Apply one block, in a backbone that carries further tokens ``[B, N, C]`` for the clip."""
        return self.block(tokens, index), context

    def block_beside(self, tokens: Tensor, further: Tensor, index: int) -> Tensor:
        """Apply one block, in which each frame also attends to its ``further [B, T, M, C]``."""
        longer = torch.cat([tokens, further.to(tokens.dtype)], dim=2)
        attended = self.attend(self.family.parts(index).attention_norm(longer), index)
        return self.add_mlp(tokens + attended[:, :, : tokens.shape[2]], index)

    def attend(self, normed: Tensor, index: int) -> Tensor:
        """Apply a block's attention along the third axis of ``[B, T, N, C]``."""
        return self.family.parts(index).attend(normed.flatten(0, 1)).reshape(normed.shape)

    def add_mlp(self, tokens: Tensor, index: int) -> Tensor:
        """Apply the second half of a block."""
        parts = self.family.parts(index)
        return tokens + parts.mlp(parts.mlp_norm(tokens))
