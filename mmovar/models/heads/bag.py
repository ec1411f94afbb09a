"""MAXI's head (Lin et al., 2023)."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from mmovar.catalog import Vocabulary
from mmovar.errors import InputError
from mmovar.models.features import Abilities, TextFeatures, VideoFeatures
from mmovar.models.heads.cosine import CosineHead
from mmovar.models.whole_step import Step
from mmovar.registry import MODELS


@MODELS.register_module()
class BagHead(CosineHead):
    """Test by the cosine. In training, a clip should find some text in each bag of its label.

    A clip's bag is its label's prompt followed by each of its words, or with none, the prompt.

    Args:
        group: How many consecutive clips of a step see one another's bags.
        texts: How many are drawn from each bag.
        sharpness: The share of the logit scale that training uses. Half of CLIP's is MAXI's 50.
    """

    abilities = Abilities(is_cosine=True, fewest_frames=1)
    compares_clips = False

    def __init__(self, group: int = 16, texts: int = 16, sharpness: float = 0.5) -> None:
        super().__init__()
        if group < 2 or texts < 1 or sharpness <= 0:
            raise InputError(
                f'BagHead has {group=}, {texts=} and {sharpness=}. Give a group of 2 or more, '
                'and the others more than 0.'
            )
        self.group, self.texts, self.sharpness = group, texts, sharpness

    def summarise(self, video: VideoFeatures) -> Tensor:
        return video.clip

    def step_vocabulary(
        self, vocabulary: Vocabulary, step: Step
    ) -> tuple[Vocabulary, list[list[int]]]:
        """Return the distinct texts of this batch's groups, and each bag's places among them."""
        prompts = vocabulary.class_prompts(step.seed)
        places: dict[tuple[int, str], int] = {}
        bags = [
            [
                places.setdefault((step.labels[clip], word), len(places))
                for word in self.draw(step.words[clip] if step.words else (), step.clip_seeds[clip])
            ]
            for clip in self._in_groups(step)
        ]
        names = (f'{vocabulary.names[label]} ({n + 1})' for (label, _), n in places.items())
        texts = (
            tuple(f'{prompt} {word}.' if word else prompt for prompt in prompts[label])
            for label, word in places
        )
        return Vocabulary(tuple(names), tuple(texts)), bags

    def draw(self, words: Sequence[str], seed: int) -> list[str]:
        """Return as many whole copies of the words as fit, and then a sample of them."""
        words = list(words) or ['']
        copies, rest = divmod(self.texts, len(words))
        return words * copies + random.Random(seed).sample(words, rest)

    def step_loss(
        self, summaries: Tensor, text: TextFeatures, bags: list[list[int]], step: Step
    ) -> dict[str, Tensor]:
        """Return this batch's part of the step's loss, scaled so that the parts average to it."""
        seen, device = self._in_groups(step), summaries.device
        labels = torch.tensor(step.labels[seen.start : seen.stop], device=device)
        groups = torch.arange(len(seen), device=device) // self.group
        together = groups[:, None] == groups
        pairs = together & (labels[:, None] == labels)
        # A group's pairs count equally, and so does each clip's share of the groups.
        pairs_in_group = (together * pairs.sum(dim=1)).sum(dim=1, keepdim=True)
        weights = pairs * together.sum(dim=1, keepdim=True) / pairs_in_group

        own = slice(step.own.start - seen.start, step.own.stop - seen.start)
        logits = self.sharpness * text.logit_scale * text.cosines(summaries)
        by_bag = logits[:, torch.tensor(bags, device=device)].logsumexp(dim=2)
        among_group = by_bag.masked_fill(~together[own], -torch.inf)
        surprises = among_group.logsumexp(dim=1, keepdim=True) - by_bag
        return {
            'loss_bags': (weights[own] * surprises).sum() / len(summaries),
            'bags_acc': (labels[among_group.argmax(dim=1)] == labels[own]).float().mean(),
        }

    def _in_groups(self, step: Step) -> range:
        """Return the clips that share a group with any of the batch in hand."""
        first, last = step.own[0] // self.group, step.own[-1] // self.group
        return range(len(step.labels))[first * self.group : (last + 1) * self.group]
