"""Vita-CLIP's text encoder (Wasim et al., 2023)."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import Sentences
from mmovar.models.own_classes import OwnClasses
from mmovar.models.text_encoders.clip import CLIPTextEncoder, Prompts
from mmovar.models.text_encoders.tokens import tokenize
from mmovar.registry import MODELS


@MODELS.register_module()
class VitaCLIPTextEncoder(CLIPTextEncoder):
    """Open each training class's prompts with vectors of its own, and close them with a full stop.

    Other classes, and any vocabulary that lacks a training class, are read as CLIP reads them. The
    tower is frozen but for its logit scale.

    Args:
        training_classes: Their names. If a config leaves them None, ``mmovar train`` takes them
            from its data set, and ``mmovar test`` from the checkpoint.
        vectors: How many each class has.
    """

    reads_labels_together = True

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        training_classes: Sequence[str] | None,
        vectors: int = 8,
        recompute: bool = False,
    ) -> None:
        super().__init__(clip, frozen=True, recompute=recompute)
        self.family.check_causal(type(self).__name__)
        self.tower.logit_scale.requires_grad_()
        self.classes = OwnClasses(training_classes, 'text_encoder')
        self._room = self.room_beside(vectors)
        shape = len(self.classes), vectors, self.tower.transformer.width
        self.vectors = nn.ParameterDict({self.classes.key: 0.02 * torch.randn(shape)})

    def read_classes(self, names: tuple[str, ...], prompts: Prompts) -> Sentences:
        if self.training and torch.is_grad_enabled():
            self.classes.check_training_on(names)
        rows = dict(zip(names, self.classes.rows(names), strict=True))
        by_name, embedded = dict(zip(names, prompts, strict=True)), dict[str, Tensor]()
        if own := {name: row for name, row in rows.items() if row is not None}:
            read = self._with_vectors(own, tuple(by_name[name] for name in own))
            embedded.update(zip(own, read.embeddings.split(read.counts), strict=True))
        if others := tuple(name for name in names if name not in own):
            read = super().read_classes(others, tuple(by_name[name] for name in others))
            embedded.update(zip(others, read.embeddings.split(read.counts), strict=True))
        return Sentences(torch.cat([embedded[name] for name in names]), tuple(map(len, prompts)))

    def _with_vectors(self, rows: dict[str, int], prompts: Prompts) -> Sentences:
        table = self.vectors[self.classes.key]
        closed = tuple(tuple(f'{text.rstrip(".")}.' for text in own) for own in prompts)
        texts = tokenize(tuple(rows), closed, self.tokenizer, self._room, False, table.device)
        owners = [row for row, own in zip(rows.values(), prompts, strict=True) for _ in own]
        in_groups = torch.tensor(owners, device=table.device)[texts.places.argsort()]
        openings = table.index_select(0, in_groups).split([len(each) for each in texts.groups])
        embeddings = []
        for tokens, opening in zip(texts.groups, openings, strict=True):
            words = self.tower.token_embedding(tokens)
            inputs = torch.cat([words[:, :1], opening, words[:, 1:]], dim=1)
            ends = self.family.ends(tokens) + table.shape[1]
            embeddings.append(self._read_out(self.family.run(inputs, self.recompute), ends))
        return Sentences(texts.in_order(embeddings).float(), texts.counts)
