"""From class names to the texts that the text encoder reads."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from mmovar.catalog.names import in_words
from mmovar.catalog.prompts.descriptions import read_descriptions
from mmovar.catalog.prompts.vocabulary import Vocabulary
from mmovar.errors import InputError

PromptSettings = str | Mapping[str, Any] | None
"""A preset's name, or a dict of the settings in ``_KEYS``."""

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
_ACTION_TEMPLATES = (
    '{name}',
    'the action is {name}',
    'an action called {name}',
    '{name}, a kind of action',
    '{name}, as an activity',
    'a video of {name}',
    'a short video about {name}',
    '{name}, caught on video',
    'this clip shows {name}',
    '{name} is shown in this clip',
    'a person is {name}',
    'somebody is busy with {name}',
    'a man is seen {name}',
    'a woman is seen {name}',
    '{name} is what the person does',
    'watch someone {name}',
)
PRESETS: dict[str, dict[str, Any]] = {
    'name': dict(templates=['{name}']),
    'photo': dict(templates=['a photo of a {name}.']),
    'photo_of': dict(templates=['a photo of {name}.']),
    'open_vclip': dict(
        templates=[f'a {medium} of {who}{{name}}.' for medium in _MEDIA for who in _SUBJECTS]
    ),
    'described': dict(templates=['{name}: {description}']),
    'froster': dict(
        templates=['{description}'],
        alternatives=[f'{template} {{description}}' for template in _VIDEO_TEMPLATES],
    ),
    'person': dict(templates=['a photo of a person {name}.']),
    'action_clip': dict(templates=_ACTION_TEMPLATES),
    'bdc_clip': dict(templates=[], alternatives=['{description}', 'a video of {name}.']),
    'ost': dict(templates=['{description}'], detailed=True),
}
_KEYS = ('preset', 'templates', 'alternatives', 'descriptions', 'split_names', 'detailed')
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
    given = _settings(prompts)
    settings = {'split_names': True, 'alternatives': (), **(defaults or {}), **given}
    settings.update(spell_out(given))
    templates, alternatives = _checked(settings['templates']), _checked(settings['alternatives'])
    if not templates + alternatives:
        raise InputError("The prompts have no template. Give one, such as '{name}'.")

    descriptions: list[tuple[str, ...]] = [('',)] * len(bare)
    if _is_described(settings):
        if 'descriptions' not in settings:
            raise InputError(
                'The prompts use {description}, and only the benchmarks come with descriptions. '
                "Set prompts=dict(descriptions='FILE.json'), or prompts='photo' to do without."
            )
        descriptions = read_descriptions(settings['descriptions'], names, numbered or names)
    elif 'descriptions' in given:
        raise InputError(
            'The prompts are given descriptions, but no template has {description}. '
            "Add it to one, or use the preset 'described'."
        )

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


def spell_out(prompts: PromptSettings) -> dict[str, Any]:
    """Return settings with templates in place of a preset, and without their descriptions."""
    settings = _settings(prompts)
    described = settings.pop('descriptions', None) is not None
    preset = settings.pop('preset', 'described' if described else 'name')
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(
            f'There is no prompt preset {preset!r}. Use one of {", ".join(PRESETS)}, '
            'or dict(templates=[...]).'
        )
    return {**PRESETS[preset], **settings}


def has_wording(prompts: PromptSettings) -> bool:
    """Whether prompts choose their templates, or leave that to a default."""
    if isinstance(prompts, Mapping):
        return any(prompts.get(key) for key in ('preset', 'templates', 'descriptions'))
    return prompts is not None


def updated_prompts(own: PromptSettings, given: Any) -> Any:
    """Return ``given``, with what it leaves standing of ``own``."""
    kept, new = _settings(own), _settings(given)
    if new.keys() & {'preset', 'templates'}:
        stays = ['split_names', *['descriptions'] * _is_described(spell_out(given))]
        kept = {key: kept[key] for key in stays if key in kept}
    elif 'descriptions' in new and 'templates' not in kept and not _is_described(spell_out(own)):
        kept.pop('preset', None)  # It has no place for them, and gives way to 'described'.
    elif own == 'name':
        kept = {}
    return {**kept, **(given if isinstance(given, Mapping) else new)} if kept else given


def prompts_for_labels(
    prompts: PromptSettings, descriptions: Any, come_described: bool
) -> dict[str, Any]:
    """Fit a model's prompts to labels that have these descriptions, their own, or none.

    Labels that lack the descriptions that the prompts need stand for themselves. Descriptions that
    the prompts have no place for follow the name.
    """
    settings, is_given = spell_out(prompts), descriptions is not None
    if _is_described(settings) != is_given and (is_given or not come_described):
        settings.update(PRESETS['described' if is_given else 'name'], alternatives=())
    return {**settings, 'descriptions': descriptions}


def _settings(prompts: PromptSettings) -> dict[str, Any]:
    if not isinstance(prompts, str | Mapping | None):
        raise InputError(f'The prompts are {prompts!r}. Give a preset, or dict(templates=[...]).')
    given = dict(preset=prompts) if isinstance(prompts, str) else prompts or {}
    if unknown := [key for key in given if key not in _KEYS]:
        raise InputError(f'The prompts have no setting {unknown[0]!r}. Use {", ".join(_KEYS)}.')
    return {key: value for key, value in given.items() if value is not None}


def _is_described(settings: Mapping[str, Any]) -> bool:
    used = _checked(settings['templates']) + _checked(settings.get('alternatives', ()))
    return any('{description}' in template for template in used)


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
