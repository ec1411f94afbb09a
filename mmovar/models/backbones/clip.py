"""CLIP's image encoder, frame by frame."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import FeatureRequest, VideoFeatures
from mmovar.models.parts import run_block
from mmovar.registry import MODELS


@MODELS.register_module()
class CLIPBackbone(nn.Module):
    """open_clip's ViT on each frame. Subclasses add time by overriding :meth:`block`.

    Args:
        clip: The recognizer supplies it. Under a stock recognizer, give the same entry here.
        frozen: Keep CLIP's weights as they are.
        dense_patches: Take patches by CAT-Seg's path, on which the last block doesn't mix tokens.
        recompute: Save memory by running each block again in the backward pass.
    """

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        frozen: bool = False,
        dense_patches: bool = False,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        self.tower = CLIPSource.of(clip).towers[0]
        # Dropping patches is an economy of CLIP's pre-training, and would break the grid.
        self.tower.patch_dropout = nn.Identity()
        if frozen:
            self.tower.requires_grad_(False)
        self.dense_patches = dense_patches
        self.recompute = recompute
        self.width: int = self.tower.transformer.width
        self.depth: int = self.tower.transformer.layers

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
        layers = {}
        for index in range(self.depth):
            before = tokens
            tokens = run_block(self.block, tokens, index, recompute=self.recompute)
            if index + 1 in request.layers:
                layers[index + 1] = tokens
        features = VideoFeatures(frames=self._project(tokens[:, :, 0]), layers=layers)
        if request.patches:
            patches = self._unmixed(before[:, :, 1:]) if self.dense_patches else tokens[:, :, 1:]
            features.patches = self._project(patches).unflatten(2, self.tower.grid_size)
        return features

    def embed(self, clips: Tensor) -> Tensor:
        """Return the first block's tokens ``[B, T, N, C]``, the class token first."""
        size, expected = tuple(clips.shape[-2:]), tuple(self.tower.image_size)
        if size != expected:
            raise InputError(
                f'The frames are {size[0]}×{size[1]}, but this CLIP takes '
                f"{expected[0]}×{expected[1]}. Set the pipeline's crop size to that; in mmovar's "
                f'configs, with --cfg-options image_size={expected[0]}.'
            )
        frames = rearrange(clips, 'b c t h w -> (b t) c h w')
        patches = self.tower.conv1(frames).flatten(2).transpose(1, 2)
        class_token = self.tower.class_embedding.to(patches.dtype).expand(patches.shape[0], 1, -1)
        tokens = torch.cat([class_token, patches], dim=1) + self.tower.positional_embedding
        return self.tower.ln_pre(self.mark_time(tokens.unflatten(0, (-1, clips.shape[2]))))

    def mark_time(self, tokens: Tensor) -> Tensor:
        """Tell embedded tokens ``[B, T, N, C]`` which frame they are in. CLIP doesn't."""
        return tokens

    def block(self, tokens: Tensor, index: int) -> Tensor:
        """Apply one block to tokens ``[B, T, N, C]``."""
        return self.tower.transformer.resblocks[index](tokens.flatten(0, 1)).view_as(tokens)

    def attend(self, normed: Tensor, index: int) -> Tensor:
        """Apply a block's attention along the third axis of ``[B, T, N, C]``."""
        block = self.tower.transformer.resblocks[index]
        return block.ls_1(block.attn(normed.flatten(0, 1))).reshape(normed.shape)

    def add_mlp(self, tokens: Tensor, index: int) -> Tensor:
        """Apply the second half of a block."""
        block = self.tower.transformer.resblocks[index]
        return tokens + block.ls_2(block.mlp(block.ln_2(tokens)))

    def _unmixed(self, tokens: Tensor) -> Tensor:
        """Apply the last block as if each token attended to itself alone."""
        block = self.tower.transformer.resblocks[-1]
        weight, bias = block.attn.in_proj_weight, block.attn.in_proj_bias
        values = F.linear(block.ln_1(tokens), weight[-self.width :], bias[-self.width :])
        return self.add_mlp(tokens + block.ls_1(block.attn.out_proj(values)), -1)

    def _project(self, tokens: Tensor) -> Tensor:
        return self.tower.ln_post(tokens) @ self.tower.proj
