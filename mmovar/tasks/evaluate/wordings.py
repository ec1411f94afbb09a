"""The ways of asking for the classes that an evaluation compares."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mmovar.catalog.lists.classes import ClassSource
from mmovar.encoding.labels import Descriptions
from mmovar.encoding.model import Model
from mmovar.tasks.labelled import Words, words_of


class Wording(NamedTuple):
    name: str
    labels: ClassSource
    descriptions: Descriptions = None
    prompt: str | None = None


def wordings_of(
    names: ClassSource,
    classes: Sequence[str],
    words: Mapping[str, str] | Sequence[Words],
    prompts: str | Sequence[str],
    descriptions: Descriptions | Sequence[Descriptions],
) -> list[Wording]:
    """Return the classes' own ``names``, and then a wording for each of the others."""
    wordings = [Wording('class names', names)]
    for number, given in enumerate(listed(words), start=1):
        given = [given] if isinstance(given, str) else given
        is_one = isinstance(given, Sequence) and len(given) == 1
        name = next(iter(given)) if is_one else f'words {number}'
        wordings.append(Wording(name, words_of(given, classes)))
    wordings += [Wording(prompt, names, prompt=prompt) for prompt in listed(prompts)]
    for number, each in enumerate(listed(descriptions), start=1):
        name = f'descriptions {number}' if isinstance(each, Mapping) else str(each)
        wordings.append(Wording(name, names, each))
    return wordings


def listed(given: Any) -> Iterable[Any]:
    if isinstance(given, str | os.PathLike | Mapping | Model | None):
        return [given] if given else []
    return given
