"""What passes between the recognizer's slots.

Shapes: B clips, T frames, H×W patches, N tokens of width C, embeddings of size D, K classes in
the vocabulary, and M classes that were scored.
"""

from dataclasses import dataclass, field

import torch.nn.functional as F
from torch import Tensor

from mmovar.structures import Vocabulary


@dataclass(frozen=True)
class FeatureRequest:
    """What a part needs from the backbone, beyond the frames' embeddings.

    Attributes:
        patches: Whether it needs ``VideoFeatures.patches``.
        layers: The blocks, counted from 1, whose tokens it needs.
    """

    patches: bool = False
    layers: tuple[int, ...] = ()

    def __or__(self, other: 'FeatureRequest') -> 'FeatureRequest':
        layers = tuple(sorted({*self.layers, *other.layers}))
        return FeatureRequest(self.patches or other.patches, layers)


@dataclass
class VideoFeatures:
    """A backbone's output. Nothing in it is normalised.

    Attributes:
        frames: Each frame's embedding, ``[B, T, D]``.
        patches: Each patch's embedding, ``[B, T, H, W, D]``, on request.
        layers: The tokens ``[B, T, N, C]`` after each requested block.
    """

    frames: Tensor
    patches: Tensor | None = None
    layers: dict[int, Tensor] = field(default_factory=dict)

    @property
    def clip(self) -> Tensor:
        """The mean of the frames at unit length, ``[B, D]`` (SimVA, Eq. 2)."""
        return F.normalize(self.frames.float().mean(dim=1), dim=-1)


@dataclass
class TextFeatures:
    """A text encoder's output.

    Attributes:
        embeddings: Each class at unit length, ``[K, D]``.
        logit_scale: The scalar that turns a cosine into a logit.
        logit_bias: SigLIP's offset, with which the sigmoid of a logit scores a class on its own.
    """

    embeddings: Tensor
    logit_scale: Tensor
    logit_bias: Tensor | None = None


@dataclass
class ClassScores:
    """A neck's output.

    Attributes:
        logits: ``[B, M]``.
        classes: The class of each logit, ``[B, M]``, if training sampled them. Otherwise M is K.
    """

    logits: Tensor
    classes: Tensor | None = None


@dataclass
class Batch:
    """The inputs and targets of a training step.

    Attributes:
        clips: Normalised frames, ``[B, 3, T, height, width]``.
        targets: Each clip's probabilities over the vocabulary, ``[B, K]``.
        vocabulary: The classes.
        seeds: For each clip, the seed of the random choices about it.
        step_seed: The seed of the choices that the whole optimizer step shares.
    """

    clips: Tensor
    targets: Tensor
    vocabulary: Vocabulary
    seeds: list[int]
    step_seed: int
