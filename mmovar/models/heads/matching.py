"""What ActionCLIP and OST share: a loss that matches a step's clips with their labels' texts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.catalog import Vocabulary
from mmovar.models.features import TextFeatures, VideoFeatures
from mmovar.models.whole_step import Step

_TARGET_SHARPNESS = 10


class MatchingHead(nn.Module, ABC):
    """Each clip should find the texts of its label, and each text the clips of its label.

    Args:
        group: How many consecutive clips of a step are matched with one another. By default, all.
        weight: The factor of the loss.
    """

    uses_neck = False

    def __init__(self, group: int | None = None, weight: float = 1.0) -> None:
        super().__init__()
        self.group = group
        self.weight = weight

    @abstractmethod
    def summarise(self, video: VideoFeatures) -> Tensor:
        """Return all that a clip's logits depend on, ``[B, ...]``."""

    @abstractmethod
    def match(self, summaries: Tensor, text: TextFeatures) -> Tensor:
        """Return the training logits ``[B, K]``."""

    def own_prompts(self, prompts: Sequence[str], seed: int) -> tuple[str, ...]:
        """Return those of its label's prompts that stand for a clip."""
        return tuple(prompts)

    def step_vocabulary(self, vocabulary: Vocabulary, step: Step) -> tuple[Vocabulary, list[int]]:
        """Return the step's distinct texts, and each clip's place among them."""
        prompts = vocabulary.class_prompts(step.seed)
        places: dict[tuple[str, ...], int] = {}
        names: list[str] = []
        columns = []
        for label, seed in zip(step.labels, step.clip_seeds, strict=True):
            columns.append(places.setdefault(self.own_prompts(prompts[label], seed), len(places)))
            if len(names) < len(places):
                names.append(f'{vocabulary.names[label]} ({len(places)})')
        return Vocabulary(tuple(names), tuple(places)), columns

    def step_loss(
        self, summaries: Tensor, text: TextFeatures, columns: list[int], step: Step
    ) -> dict[str, Tensor]:
        """Return the step's loss, with gradients through this batch's ``summaries`` alone."""
        logits = step.rows(lambda each: self.match(each, text)[:, columns], summaries)
        labels = torch.tensor(step.labels, device=logits.device)
        agree = labels[:, None] == labels
        size, total = self.group or len(labels), logits.new_zeros(())
        for start in range(0, len(labels), size):
            block = slice(start, start + size)
            targets = (_TARGET_SHARPNESS * agree[block, block].float()).softmax(dim=1)
            for side in (logits[block, block], logits[block, block].T):
                total = total + F.kl_div(side.log_softmax(dim=1), targets, reduction='sum') / 2
        return {
            'loss_matching': self.weight * total / len(labels),
            'matching_acc': (labels[logits.argmax(dim=1)] == labels).float().mean(),
        }
