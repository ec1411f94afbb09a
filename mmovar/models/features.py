"""What passes between the recognizer's slots.

Shapes: B clips, T frames, H×W patches, N tokens of width C, embeddings of size D, K classes in
the vocabulary, P prompts of those classes, and M classes that were scored.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.catalog import Vocabulary
from mmovar.errors import InputError
from mmovar.layers.precision import exact_product


@dataclass(frozen=True)
class FeatureRequest:
    """What a part needs, beyond the frames' and the classes' embeddings.

    Attributes:
        patches: Whether it needs ``VideoFeatures.patches``.
        layers: The blocks, counted from 1, whose tokens it needs.
        sentences: Whether it reads ``TextFeatures.sentences``, which an ONNX file doesn't take.
        shares: Whether it needs ``VideoFeatures.shares``.
    """

    patches: bool = False
    layers: tuple[int, ...] = ()
    sentences: bool = False
    shares: bool = False

    def __or__(self, other: 'FeatureRequest') -> 'FeatureRequest':
        return FeatureRequest(
            self.patches or other.patches,
            tuple(sorted({*self.layers, *other.layers})),
            self.sentences or other.sentences,
            self.shares or other.shares,
        )


@dataclass(frozen=True)
class Abilities:
    """What a head allows. A subclass scores otherwise, so it doesn't inherit these.

    Attributes:
        is_cosine: It follows the cosine of frames and words, which an index or a fit can stand for.
        fewest_frames: So many of a clip's frames estimate what all would give, if any number does.
    """

    is_cosine: bool = False
    fewest_frames: int | None = None


@dataclass
class VideoFeatures:
    """A backbone's output. Nothing in it is normalised.

    Attributes:
        frames: Each frame's embedding, ``[B, T, D]``.
        patches: Each patch's embedding, ``[B, T, H, W, D]``, on request.
        layers: The tokens ``[B, T, N, C]`` after each requested block.
        context: Further tokens that describe the whole clip, ``[B, N, D]``, if it makes any.
        shares: Each patch's share of its frame's embedding, ``[B, T, H, W, D]``, on request. They
            are on the encoder's own grid, whatever ``patches`` are.
    """

    frames: Tensor
    patches: Tensor | None = None
    layers: dict[int, Tensor] = field(default_factory=dict)
    context: Tensor | None = None
    shares: Tensor | None = None

    @property
    def clip(self) -> Tensor:
        """The mean of the frames at unit length, ``[B, D]`` (SimVA, Eq. 2)."""
        return F.normalize(self.frames.float().mean(dim=1), dim=-1)

    def relative_to_clip(self, shares: Tensor) -> Tensor:
        """Scale shares ``[B, T, H, W, D]`` so that their mean is :attr:`clip`."""
        length = self.frames.float().mean(dim=1).norm(dim=-1).clamp(min=1e-12)
        return shares.float() / length[:, None, None, None, None]

    def context_for(self, part: object) -> Tensor:
        """Return the context, or say that this part can't do without."""
        if self.context is None:
            raise InputError(
                f"{type(part).__name__} reads the clip's context, and this backbone makes none. "
                'Use mmovar.XCLIPBackbone or mmovar.TCCLIPBackbone.'
            )
        return self.context


@dataclass(eq=False)
class Sentences:
    """Each prompt on its own, class by class. Nothing in it is normalised.

    Attributes:
        embeddings: ``[P, D]``.
        counts: How many prompts each class has.
        words: Every token's embedding, padding included, ``[P, N, D]``, on request.
        prepared: What the text encoder keeps for its own second step.
    """

    embeddings: Tensor
    counts: tuple[int, ...]
    words: Tensor | None = None
    prepared: Any = None

    def mean_by_class(self, values: Tensor) -> Tensor:
        """Map ``[..., P, C]`` to ``[..., K, C]``."""
        owners, sizes = _owners_and_sizes(self.counts, values.device)
        sums = values.new_zeros(*values.shape[:-2], len(self.counts), values.shape[-1])
        return sums.index_add(-2, owners, values) / sizes[:, None]

    def direction_by_class(self, values: Tensor) -> Tensor:
        """Normalise ``[..., P, C]``, average by class, and normalise again."""
        return F.normalize(self.mean_by_class(F.normalize(values, dim=-1)), dim=-1)

    def table(self, size: int | None = None) -> Tensor:
        """Return unit embeddings ``[K, size, D]``, in which a class with fewer repeats its own."""
        rows = [
            [end - count + place % count for place in range(size or max(self.counts))]
            for count, end in zip(self.counts, accumulate(self.counts), strict=True)
        ]
        unit = F.normalize(self.embeddings, dim=-1)
        return F.embedding(torch.tensor(rows, device=unit.device), unit)


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # Training may meet what testing cached.
def _owners_and_sizes(counts: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    owners = [owner for owner, count in enumerate(counts) for _ in range(count)]
    return torch.tensor(owners, device=device), torch.tensor(counts, device=device)


@dataclass
class TextFeatures:
    """A text encoder's output.

    Attributes:
        embeddings: Each class at unit length, ``[K, D]``. After the second step of an encoder
            whose text depends on the video, ``[B, K, D]``.
        logit_scale: The scalar that turns a cosine into a logit.
        logit_bias: SigLIP's offset, which no softmax needs.
        names: The classes, as the user gave them.
        prompts: What ``sentences`` returns.
    """

    embeddings: Tensor
    logit_scale: Tensor
    logit_bias: Tensor | None = None
    names: tuple[str, ...] = ()
    prompts: Sentences | None = None

    @property
    def sentences(self) -> Sentences:
        """Each prompt on its own. An encoder that doesn't tell them apart has one for a class."""
        return self.prompts or Sentences(self.embeddings, (1,) * self.embeddings.shape[-2])

    def cosines(self, clips: Tensor) -> Tensor:
        """Compare ``clips [B, D]`` with embeddings of either shape, giving ``[B, K]``."""
        classes = 'k d' if self.embeddings.ndim == 2 else 'b k d'
        return exact_product(clips, self.embeddings, f'b d, {classes} -> b k')


@dataclass
class ClassScores:
    """A neck's output.

    Attributes:
        logits: ``[B, M]``.
        classes: The class of each logit, ``[B, M]``, if training sampled them. Otherwise M is K.
        features: What the neck made of each clip, ``[B, C]``, for a head that classifies it.
    """

    logits: Tensor
    classes: Tensor | None = None
    features: Tensor | None = None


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
