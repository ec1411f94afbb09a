"""Fit a recipe to the parts that a user's config puts in the place of ours."""

import sys
from collections.abc import Container

from mmengine.config import Config

from mmovar.config.entries import arguments_of, entries, part_of

# Recipes gained these after configs that inherit them, and swap the part, had been written.
_LATER_SETTINGS = {
    'model.head': ('mmovar.VolumeHead', 'predict_with'),
    'model.text_encoder': ('mmovar.CLIPTextEncoder', 'train_tokens'),
    'test_evaluator': ('mmovar.OpenVocabMetric', 'top_classes'),
}


def drop_settings_of_replaced_parts(config: Config, pinned: Container[str]) -> None:
    """MMEngine hands a part's settings on to whatever replaces it, which may not take them."""
    for place, entry in entries(config._cfg_dict):
        ours, key = _LATER_SETTINGS.get(place, ('', ''))
        if key in entry and entry.get('type') != ours and f'{place}.{key}' not in pinned:
            part = part_of(place, entry)
            if part is not None and key not in arguments_of(part)[0]:
                del entry[key]


def share_the_recipes_frames(config: Config) -> None:
    """Give the pipelines' frames to outside parts that follow ``num_frames`` and state none."""
    if 'torch' not in sys.modules:  # Then no such part is registered.
        return
    found = list(entries(config._cfg_dict))
    frames = {
        entry.get('num_frames')
        for place, entry in found
        if entry.get('type') == 'mmovar.LoadClip' and '_dataloader.' in place
    }
    if len(frames) != 1 or None in frames:
        return
    for place, entry in found:
        part = part_of(place, entry) if place.startswith('model.') else None
        if part is not None and not part.__module__.startswith('mmovar.'):
            for argument, shortcut in getattr(part, 'follows', {}).items():
                if shortcut == 'num_frames':
                    entry.setdefault(argument, *frames)
