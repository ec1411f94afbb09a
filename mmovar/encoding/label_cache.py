"""Keep each label's embedding, since with SigLIP three prompts cost as much as a frame."""

from dataclasses import replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import torch
from torch import nn

from mmovar.catalog import Vocabulary
from mmovar.encoding.digests import weights_digest
from mmovar.models import TextFeatures
from mmovar.store.cache import Cache


class LabelCache:
    """Stands in for a text encoder on a CPU, for parts that read one embedding for each class."""

    def __init__(self, encoder: nn.Module, title: str) -> None:
        self._encoder, self._title = encoder, title

    def __call__(self, vocabulary: Vocabulary) -> TextFeatures:
        (cache, probe), prompts = self._found, vocabulary.class_prompts()
        files = [sha256(ascii(own).encode()).hexdigest()[:32] for own in prompts]
        found = [cache.read(file) for file in files]
        if missing := [row for row, arrays in enumerate(found) if not arrays]:
            names = tuple(vocabulary.names[row] for row in missing)
            new = Vocabulary(names, tuple(prompts[row] for row in missing))
            for row, embedding in zip(missing, self._encoder(new).embeddings.numpy(), strict=True):
                found[row] = dict(embedding=embedding)
                cache.write(files[row], found[row])
        embeddings = torch.from_numpy(np.stack([arrays['embedding'] for arrays in found]))
        return replace(probe, embeddings=embeddings, prompts=None)

    @cached_property
    def _found(self) -> tuple[Cache, TextFeatures]:
        probe = self._encoder(Vocabulary(('a person',)))
        key = f'{weights_digest(self._encoder.state_dict().values())} labels'
        return Cache.find(key, probe.embeddings.numpy(), f'{self._title}: prompts'), probe
