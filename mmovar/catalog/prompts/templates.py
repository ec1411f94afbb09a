"""From class names to the texts that the text encoder reads."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from mmovar.catalog.names import in_words
from mmovar.catalog.prompts.descriptions import read_descriptions
from mmovar.errors import InputError
from mmovar.structures import Vocabulary

PromptSettings = str | Mapping[str, Any] | None
"""A preset's name, or a dict of preset, templates, alternatives, descriptions and split_names."""

_VIDEO_TEMPLATES = (
    'a video of {name}.',
    'a short clip of {name}.',
    'footage of {name}.',
    'a recording that shows {name}.',
    'a scene in which the action is {name}.',
    'a video of someone busy with {name}.',
    'a home video of {name}.',
    'a clip that demonstrates {name}.',
)
_MEDIA = ('photo', 'video', 'example', 'demonstration')
_VERBS = ('using ', 'doing ', 'during ', 'performing ', 'practicing ')
_SUBJECTS = ('', *(f'a person {verb}' for verb in ('', *_VERBS)))
PRESETS: dict[str, dict[str, Sequence[str]]] = {
    'name': dict(templates=['{name}']),
    'photo': dict(templates=['a photo of a {name}.']),
    'open_vclip': dict(
        templates=[f'a {medium} of {who}{{name}}.' for medium in _MEDIA for who in _SUBJECTS]
    ),
    'described': dict(templates=['{name}: {description}']),
    'froster': dict(
        templates=['{description}'],
        alternatives=[f'{template} {{description}}' for template in _VIDEO_TEMPLATES],
    ),
}
_KEYS = ('preset', 'templates', 'alternatives', 'descriptions', 'split_names')
_FIELD = re.compile(r'\{(\w*)\}')


def write_prompts(
    names: Sequence[str],
    prompts: PromptSettings,
    defaults: Mapping[str, Any] | None = None,
    numbered: Sequence[str] | None = None,
) -> Vocabulary:
    """Return the vocabulary of these names.

    Args:
        names: The classes.
        prompts: The user's settings.
        defaults: A benchmark's ``descriptions`` and ``split_names``.
        numbered: The classes that the indices of descriptions refer to, if not ``names``.
    """
    bare = Vocabulary(tuple(names))
    settings = {'split_names': True, 'alternatives': (), **(defaults or {}), **_resolve(prompts)}
    templates, alternatives = _checked(settings['templates']), _checked(settings['alternatives'])
    if not templates:
        raise InputError("The prompts have no template. Give one, such as '{name}'.")

    descriptions: list[tuple[str, ...]] = [('',)] * len(bare)
    if any('{description}' in template for template in templates + alternatives):
        if 'descriptions' not in settings:
            raise InputError(
                'The prompts use {description}, and only the benchmarks come with descriptions. '
                "Set prompts=dict(descriptions='FILE.json'), or prompts='photo' to do without."
            )
        descriptions = read_descriptions(settings['descriptions'], names, numbered or names)

    # A step draws one alternative by position, so every class needs equally many.
    count = max(len(alternatives), *map(len, descriptions)) if alternatives else 0
    fixed, drawn = [], []
    for name, texts in zip(names, descriptions, strict=True):
        words = in_words(name) if settings['split_names'] else name
        filled = (_fill(template, words, text) for template in templates for text in texts)
        fixed.append(tuple(dict.fromkeys(filled)))
        drawn.append(
            tuple(
                _fill(alternatives[turn % len(alternatives)], words, texts[turn % len(texts)])
                for turn in range(count)
            )
        )
    return Vocabulary(bare.names, tuple(fixed), tuple(drawn) if count else ())


def _resolve(prompts: PromptSettings) -> dict[str, Any]:
    if not isinstance(prompts, str | Mapping | None):
        raise InputError(f'The prompts are {prompts!r}. Give a preset, or dict(templates=[...]).')
    given = dict(preset=prompts) if isinstance(prompts, str) else prompts or {}
    if unknown := [key for key in given if key not in _KEYS]:
        raise InputError(f'The prompts have no setting {unknown[0]!r}. Use {", ".join(_KEYS)}.')
    settings = {key: value for key, value in given.items() if value is not None}
    preset = settings.pop('preset', 'described' if 'descriptions' in settings else 'name')
    if preset not in PRESETS:
        raise InputError(
            f'There is no prompt preset {preset!r}. Use one of {", ".join(PRESETS)}, '
            'or dict(templates=[...]).'
        )
    settings = {**PRESETS[preset], **settings}
    used = _checked(settings['templates']) + _checked(settings.get('alternatives', ()))
    if 'descriptions' in settings and not any('{description}' in template for template in used):
        raise InputError(
            'The prompts are given descriptions, but no template has {description}. '
            "Add it to one, or use the preset 'described'."
        )
    return settings


def _checked(templates: str | Sequence[str]) -> list[str]:
    templates = [templates] if isinstance(templates, str) else list(templates)
    for template in templates:
        fields = set(_FIELD.findall(str(template)))
        if not fields or not fields <= {'', 'name', 'description'}:
            raise InputError(
                f'The template {template!r} must have {{name}} or {{description}}, '
                'and no other field.'
            )
    return templates


def _fill(template: str, name: str, description: str) -> str:
    return _FIELD.sub(lambda field: description if field[1] == 'description' else name, template)
