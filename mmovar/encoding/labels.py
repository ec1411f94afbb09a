"""Put the user's labels into a checkpoint's prompts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmovar.catalog import Vocabulary, build_vocabulary
from mmovar.catalog.limits import MAX_LINE_CHARACTERS
from mmovar.catalog.lists.classes import ClassSource, is_benchmark, read_classes
from mmovar.catalog.prompts.templates import prompts_for_labels
from mmovar.errors import InputError

NEUTRAL_LABELS = ('an action', 'an activity', 'a person doing something', 'a sport')
Descriptions = str | Path | Mapping[str, str | Sequence[str]] | None
"""An object from label to a text or texts, or its JSON file."""


def settings_of(prompt: str) -> dict[str, Any]:
    """Return the prompts' settings for a template, or for a preset's name."""
    return dict(templates=[prompt]) if '{' in prompt else dict(preset=prompt)


def vocabulary_for(
    labels: ClassSource,
    prompts: Mapping[str, Any],
    descriptions: Descriptions,
    prompt: str | None = None,
) -> Vocabulary:
    """Return the labels in a model's ``prompts``, or else in ``prompt``, a preset or a template."""
    if not is_benchmark(labels):
        labels = read_classes(labels)
        if too_long := [name for name in labels.names if len(name) > MAX_LINE_CHARACTERS]:
            raise InputError(
                f'The label {too_long[0][:30]!r}… has more than {MAX_LINE_CHARACTERS:,} '
                'characters. Shorten it.'
            )
    if prompt is not None:
        return build_vocabulary(labels, settings_of(prompt) | dict(descriptions=descriptions))
    return build_vocabulary(labels, prompts_for_labels(prompts, descriptions, is_benchmark(labels)))
