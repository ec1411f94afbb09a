"""The classes of a data set, in words."""

import random
from collections import Counter
from dataclasses import dataclass
from typing import Any

from mmovar.errors import InputError


@dataclass(frozen=True)
class Vocabulary:
    """Class names, and the prompts that stand for them. Label ``i`` is ``names[i]``.

    Attributes:
        names: The names as the user gave them, which is how results show them.
        prompts: For each class, the prompts whose embeddings are averaged. By default, its name.
        alternatives: For each class, equally many further prompts. Testing averages them all in,
            and a training step draws one.
    """

    names: tuple[str, ...]
    prompts: tuple[tuple[str, ...], ...] = ()
    alternatives: tuple[tuple[str, ...], ...] = ()

    def __post_init__(self) -> None:
        if not self.names:
            raise InputError('The vocabulary is empty. Name at least one class.')
        repeated = [name for name, count in Counter(self.names).items() if count > 1]
        if repeated:
            raise InputError(f'The class {repeated[0]!r} is named twice. Names must differ.')
        if not self.prompts:
            object.__setattr__(self, 'prompts', tuple((name,) for name in self.names))

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f'Vocabulary({len(self)} classes, from {self.names[0]!r})'

    def __deepcopy__(self, memo: dict[int, Any]) -> 'Vocabulary':
        # MMEngine deep-copies a sample's metainfo each time that the sample moves.
        return self

    def class_prompts(self, step_seed: int | None = None) -> tuple[tuple[str, ...], ...]:
        """Return each class's prompts for the training step of that seed, or else for testing."""
        if not self.alternatives:
            return self.prompts
        chosen = slice(None)
        if step_seed is not None:
            drawn = random.Random(step_seed).randrange(len(self.alternatives[0]))
            chosen = slice(drawn, drawn + 1)
        return tuple(
            fixed + alternatives[chosen]
            for fixed, alternatives in zip(self.prompts, self.alternatives, strict=True)
        )
