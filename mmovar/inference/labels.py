"""Put the user's labels into a checkpoint's prompts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmovar.catalog import build_vocabulary
from mmovar.catalog.limits import MAX_LINE_CHARACTERS
from mmovar.catalog.lists.classes import ClassSource, is_benchmark, read_classes
from mmovar.catalog.prompts.templates import PRESETS, PromptSettings
from mmovar.errors import InputError
from mmovar.structures import Vocabulary

Descriptions = str | Path | Mapping[str, str | Sequence[str]] | None
"""An object from label to a text or texts, or its JSON file."""


def vet_prompts(stored: PromptSettings) -> dict[str, Any]:
    """Spell out a checkpoint's prompts, without its descriptions, which may be a file's name."""
    given = dict(preset=stored) if isinstance(stored, str) else dict(stored or {})
    settings = {key: value for key, value in given.items() if value is not None}
    described = settings.pop('descriptions', None) is not None
    return PRESETS[settings.pop('preset', 'described' if described else 'name')] | settings


def vocabulary_for(
    labels: ClassSource,
    prompts: Mapping[str, Any],
    descriptions: Descriptions,
    prompt: str | None = None,
) -> Vocabulary:
    """Return the labels in the prompts that :func:`vet_prompts` gave, or else in ``prompt``.

    Labels that lack the descriptions that those prompts need stand for themselves. Descriptions
    that they have no place for follow the name.
    """
    if not is_benchmark(labels):
        labels = read_classes(labels)
        if too_long := [name for name in labels.names if len(name) > MAX_LINE_CHARACTERS]:
            raise InputError(
                f'The label {too_long[0][:30]!r}… has more than {MAX_LINE_CHARACTERS:,} '
                'characters. Shorten it.'
            )
    if prompt is not None:
        chosen = dict(templates=[prompt]) if '{' in prompt else dict(preset=prompt)
        return build_vocabulary(labels, chosen | dict(descriptions=descriptions))
    settings = dict(prompts)
    needs_descriptions = '{description}' in str(settings)
    if descriptions is not None:
        if not needs_descriptions:
            settings.update(PRESETS['described'], alternatives=())
        settings.update(descriptions=descriptions)
    elif needs_descriptions and not is_benchmark(labels):
        settings.update(PRESETS['name'], alternatives=())
    return build_vocabulary(labels, settings)
