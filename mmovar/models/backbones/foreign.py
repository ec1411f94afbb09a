"""Other libraries' backbones in the recognizer's slot."""

from collections.abc import Mapping
from typing import Any

import timm
from einops import rearrange
from mmaction.registry import MODELS as MMACTION_MODELS
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import FeatureRequest, VideoFeatures
from mmovar.registry import MODELS


@MODELS.register_module()
class ForeignBackbone(nn.Module):
    """Project a backbone's last feature map to the size of CLIP's text embeddings.

    The projection is new, so the two towers are aligned only by training.

    Args:
        model: A config of MMAction2's or mmpretrain's, or ``dict(type='timm.NAME', ...)``.
        channels: The channels of its last feature map.
        takes_clips: It takes ``[B, 3, T, h, w]`` and returns ``[B, channels, T', H, W]``.
            Otherwise it takes frames and returns ``[B, channels, H, W]``.
        frozen: Keep its weights and its normalisation statistics as they are.
        patches: ``'tokens'`` or ``'shares'``, which are the same here, since a frame is their mean.
    """

    has_shares = True

    def __init__(
        self,
        clip: CLIPSource,
        model: Mapping[str, Any],
        channels: int,
        takes_clips: bool = False,
        frozen: bool = False,
        patches: str = 'tokens',
    ) -> None:
        super().__init__()
        if patches not in ('tokens', 'shares'):
            raise InputError(f"ForeignBackbone has no patches={patches!r}. Use 'shares'.")
        self.patches = patches
        settings = dict(model)
        self.from_timm = str(settings['type']).startswith('timm.')
        self.deferred = clip.deferred
        self.tower: Any
        if self.from_timm:
            settings['pretrained'] = settings.get('pretrained', False) and not clip.deferred
            name = settings.pop('type').removeprefix('timm.')
            self.tower = timm.create_model(name, **{'features_only': True, **settings})
        else:
            self.tower = MMACTION_MODELS.build(settings)
        # Features after a ReLU share a large mean, which would make all cosines alike.
        self.standardise = nn.BatchNorm3d(channels, affine=False)
        self.projection = nn.Linear(channels, clip.embed_dim)
        self.takes_clips = takes_clips
        # TSM and its kin take single frames, but shift features between a clip's segments.
        self.sees_frames_alone = not takes_clips and not hasattr(self.tower, 'num_segments')
        self.frozen = frozen
        if frozen:
            self.tower.requires_grad_(False)

    def init_weights(self) -> None:
        # OpenMMLab's backbones load their pre-trained weights here; timm's would lose theirs.
        if not self.from_timm and not self.deferred and hasattr(self.tower, 'init_weights'):
            self.tower.init_weights()

    def train(self, mode: bool = True) -> 'ForeignBackbone':
        super().train(mode)
        if self.frozen:
            self.tower.eval()
        return self

    def forward(self, clips: Tensor) -> Tensor:
        """Map clips ``[B, 3, T, h, w]`` to the feature map ``[B, channels, T', H, W]``."""
        inputs = clips if self.takes_clips else rearrange(clips, 'b c t h w -> (b t) c h w')
        maps = self.tower(inputs)
        last = maps[-1] if isinstance(maps, list | tuple) else maps
        if last.ndim != inputs.ndim or last.shape[1] != self.projection.in_features:
            raise InputError(
                f'The backbone returns {list(last.shape)}, not a feature map with '
                f'{self.projection.in_features} channels on its second axis. '
                'Check channels and takes_clips.'
            )
        if self.takes_clips:
            return last
        return rearrange(last, '(b t) c h w -> b c t h w', t=clips.shape[2])

    def extract(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        """Encode clips ``[B, 3, T, height, width]``."""
        maps = self.standardise(self(clips))
        patches = self.projection(rearrange(maps, 'b c t h w -> b t h w c'))
        asked = {name: patches for name in ('patches', 'shares') if getattr(request, name)}
        return VideoFeatures(patches.mean(dim=(2, 3)), layers={}, **asked)
