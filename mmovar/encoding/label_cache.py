"""Keep each label's embedding, since with SigLIP three prompts cost as much as a frame."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from mmovar.catalog import Vocabulary
from mmovar.store.cache import Cache

if TYPE_CHECKING:
    from torch import nn

    from mmovar.models import TextFeatures

PROBE = 'a person'


def stored_embeddings(
    cache: Cache,
    vocabulary: Vocabulary,
    embed: Callable[[Vocabulary], np.ndarray],
    keeps: bool = True,
) -> np.ndarray:
    """Return ``[K, D]``, having embedded only the classes whose prompts are new."""
    prompts = vocabulary.class_prompts()
    files = [sha256(ascii(own).encode()).hexdigest()[:32] for own in prompts]
    found = [cache.read(file) for file in files]
    if missing := [row for row, arrays in enumerate(found) if not arrays]:
        names = tuple(vocabulary.names[row] for row in missing)
        new = Vocabulary(names, tuple(prompts[row] for row in missing))
        for row, embedding in zip(missing, embed(new), strict=True):
            found[row] = dict(embedding=embedding)
            cache.write(files[row] if keeps else None, found[row])
    return np.stack([arrays['embedding'] for arrays in found])


class LabelCache:
    """Stands in for a text encoder on a CPU, for parts that read one embedding for each class."""

    def __init__(self, encoder: 'nn.Module', title: str) -> None:
        self._encoder, self._title = encoder, title

    def __call__(self, vocabulary: Vocabulary) -> 'TextFeatures':
        cache, probe = self.found
        rows = stored_embeddings(cache, vocabulary, lambda it: self._encoder(it).embeddings.numpy())
        return replace(probe, embeddings=probe.embeddings.new_tensor(rows), prompts=None)

    @cached_property
    def found(self) -> tuple[Cache, 'TextFeatures']:
        """The cache, and the features of ``PROBE``."""
        from mmovar.encoding.digests import weights_digest  # A light model needs no PyTorch.

        probe = self._encoder(Vocabulary((PROBE,)))
        key = f'{weights_digest(self._encoder.state_dict().values())} labels'
        values = probe.embeddings.detach().cpu().numpy()
        return Cache.find(key, values, f'{self._title}: prompts'), probe
