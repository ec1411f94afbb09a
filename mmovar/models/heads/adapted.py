"""The head that ``mmovar adapt`` fits."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.catalog.names import NameIndex, in_words, name_key, some
from mmovar.layers.precision import without_autocast
from mmovar.models.features import Abilities, ClassScores, TextFeatures, VideoFeatures
from mmovar.models.heads.cosine import CosineHead
from mmovar.registry import MODELS

_LOWEST = -1e4
_ENDINGS = re.compile(r'(?<=\w)([a-z])\1?(?:ing|ed|e|s)*\b')
_ARTICLE = re.compile(r'^(an?|the) (?=\w{3})')
SAME_WORDS = 0.999
"""The cosine above which two embeddings are of the same words, with room for half precision."""


def summarise(video: VideoFeatures) -> Tensor:
    """Return what each clip shows and how that changes, side by side as ``[B, 2D]``.

    The change is the frames' trend over time, so playing a clip backwards negates it.
    """
    frames = F.normalize(video.frames.float(), dim=-1)
    count = frames.shape[1]
    times = (2 * torch.arange(count, device=frames.device) + 1) / count - 1
    return torch.cat([video.clip, (times[:, None] * frames).mean(dim=1)], dim=1)


def traits(summaries: Tensor, logits: Tensor) -> Tensor:
    """Return what clips are compared by: their summaries, and what the words make of them."""
    return torch.cat([summaries, logits - logits.mean(dim=1, keepdim=True)], dim=1)


def likeness(points: Tensor, examples: Tensor) -> Tensor:
    """Return the Gaussian kernel ``[B, M]`` of points ``[B, F]`` and examples ``[M, F]``."""
    with without_autocast(points.device):
        lengths = points.square().sum(dim=1, keepdim=True) + examples.square().sum(dim=1)
        return (points @ examples.T - lengths / 2).exp()


@MODELS.register_module()
class AdaptedHead(CosineHead):
    """Score the classes that it was fitted on by a corrected cosine, and other words as before.

    It knows a class by its embedding, so it takes labels as any other head does, in ONNX too.

    Args:
        embed_dim: The recognizer supplies it.
        classes: The names of the C classes.
        words: What each meant in the fit. By default, its name.
        average: As for :class:`CosineHead`.
        examples: The number M of labelled videos that it compares a clip with.
        exhaustive: Whether every clip is taken to show one of the classes. If not, the fit says
            which is likeliest, and the words still say whether any happens.

    Attributes:
        anchors: The classes' embeddings in the fit, ``[C, D]``.
        trust: The factor of the zero-shot logits.
        weight: The correction's, ``[C, 2D]``.
        bias: The correction's, ``[C]``.
        centre: That of the examples' :func:`traits`, ``[2D + C]``, as are their ``scales``.
        points: The examples' traits, centred and scaled.
        votes: What likeness to each example adds to the logits, ``[M, C]``.
    """

    abilities = Abilities(is_cosine=True, fewest_frames=2)  # Change takes two frames to see.
    anchors: Tensor
    trust: Tensor
    weight: Tensor
    bias: Tensor
    centre: Tensor
    scales: Tensor
    points: Tensor
    votes: Tensor

    def __init__(
        self,
        embed_dim: int,
        classes: Sequence[str],
        words: Sequence[str] | None = None,
        average: str = 'embeddings',
        examples: int = 0,
        exhaustive: bool = True,
    ) -> None:
        super().__init__(average)
        self.classes, self.examples, self.exhaustive = tuple(classes), examples, exhaustive
        self._spellings = [NameIndex(words or classes), NameIndex(classes)]
        self._stems = [_by_stem(words or classes), _by_stem(classes)]
        self.register_buffer('anchors', torch.zeros(len(classes), embed_dim))
        self.register_buffer('trust', torch.ones(()))
        self.register_buffer('weight', torch.zeros(len(classes), 2 * embed_dim))
        self.register_buffer('bias', torch.zeros(len(classes)))
        if examples:
            size = 2 * embed_dim + len(classes)
            self.register_buffer('centre', torch.zeros(size))
            self.register_buffer('scales', torch.zeros(size))
            self.register_buffer('points', torch.zeros(examples, size))
            self.register_buffer('votes', torch.zeros(examples, len(classes)))

    def recognise(self, labels: Sequence[str], text: TextFeatures) -> TextFeatures:
        """Give a class's anchor to the label that spells its words or its name, in any prompt."""
        embeddings = text.embeddings.clone()
        for row, position in enumerate(map(self._find, labels)):
            if position is not None:
                embeddings[row] = self.anchors[position]
        return replace(text, embeddings=embeddings)

    def mention_others(self, labels: Sequence[str]) -> None:
        if others := [label for label in labels if self._find(label) is None]:
            warnings.warn(
                f'This model was fitted on {some(self.classes)}. It scores {some(others)} as it '
                'did before, without the fit.',
                stacklevel=2,
            )

    def forward(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None = None
    ) -> Tensor:
        """Return logits ``[B, K]``."""
        zero_shot, (is_known, nearest) = super().forward(video, text), self._classes_of(text)
        known = self._adapted(video, text).index_select(1, nearest)
        # The fit leaves their common level open. At this one, new words win just when they did.
        then, now = (torch.where(is_known, it, _LOWEST).amax(1, True) for it in (zero_shot, known))
        return torch.where(is_known, known - now + then, zero_shot)

    def with_own_odds(
        self, video: VideoFeatures, text: TextFeatures, odds: Tensor, background: Sequence[int]
    ) -> Tensor:
        """Give each label that is a class its log odds among all the classes, asked for or not.

        The rows of ``background`` contest them all, by their words. The neutral labels don't, since
        a class's name needn't mean anything to the encoders.
        """
        is_known, nearest = self._classes_of(text)
        logits = self._adapted(video, text).float()
        if rivals := [row for row in background if not is_known[row]]:
            theirs = super().forward(video, text)[:, rivals].logsumexp(dim=1, keepdim=True)
            lead = theirs - self._zero_shot(video, text).logsumexp(1, True)
            logits = torch.cat([logits, logits.logsumexp(1, True) + lead], dim=1)
        return torch.where(is_known & self._judges_alone(), _log_odds(logits)[:, nearest], odds)

    def threshold_of(self, label: str) -> float | None:
        return 0.5 if self._find(label) is not None and self._judges_alone() else None

    def _judges_alone(self) -> Tensor:
        """If nothing was fitted, the words are all that it has."""
        return (self.weight.any() | self.bias.any()) & self.exhaustive

    def _zero_shot(self, video: VideoFeatures, text: TextFeatures) -> Tensor:
        return super().forward(video, replace(text, embeddings=self.anchors))

    def _adapted(self, video: VideoFeatures, text: TextFeatures) -> Tensor:
        summaries, zero_shot = summarise(video), self._zero_shot(video, text)
        logits = self.trust * zero_shot + F.linear(summaries, self.weight, self.bias)
        if self.examples:
            points = (traits(summaries, zero_shot) - self.centre) * self.scales
            logits = logits + likeness(points, self.points) @ self.votes
        return logits

    def _classes_of(self, text: TextFeatures) -> tuple[Tensor, Tensor]:
        with without_autocast(self.anchors.device):
            cosines, nearest = (text.embeddings.float() @ self.anchors.T).max(dim=1)
        return cosines > SAME_WORDS, nearest

    def _find(self, label: str) -> int | None:
        found = [index.find(label) for index in self._spellings]
        found += [stems.get(_stem(label)) for stems in self._stems]
        return next((position for position in found if position is not None), None)


def _log_odds(logits: Tensor) -> Tensor:
    """The best class's probability may round to 1, and not every GPU has double precision."""
    is_best = torch.arange(logits.shape[1], device=logits.device) == logits.argmax(1, True)
    lead = logits - torch.where(is_best, _LOWEST, logits).logsumexp(1, True)
    return torch.where(is_best, lead, logits.softmax(dim=1).logit(1e-12))


def _stem(label: str) -> str:
    """Reduce "sitting", "sits" and "a sit" to the same."""
    return name_key(_ENDINGS.sub(r'\1', _ARTICLE.sub('', in_words(label).lower())))


def _by_stem(names: Sequence[str]) -> dict[str, int]:
    stems = list(map(_stem, names))
    counts = Counter(stems)
    return {stem: position for position, stem in enumerate(stems) if counts[stem] == 1}
