"""Have MMEngine's ``Config`` apply our shortcuts, so that MMAction2's tools run what ours do.

MMEngine may be half imported when this is, so it imports the rest only when a config needs it.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from typing import Any

from mmovar.config.entries import entries

_AS_WRITTEN = ContextVar('as_written', default=False)


@contextmanager
def as_written() -> Iterator[None]:
    """Let ``Config`` behave as MMEngine wrote it."""
    token = _AS_WRITTEN.set(True)
    try:
        yield
    finally:
        _AS_WRITTEN.reset(token)


def install(config_class: Any) -> None:
    """Resolve a config that names our parts when it is read, and when it is given a shortcut."""
    initialise, merge = config_class.__init__, config_class.merge_from_dict
    assign = config_class.__setitem__

    # `fromfile` is already running when its custom_imports bring us in, but has yet to call this.
    @wraps(initialise)
    def initialise_and_resolve(config: Any, *args: Any, **kwargs: Any) -> None:
        initialise(config, *args, **kwargs)
        if _resolve(config, {}, None):
            import_module('mmovar.interop.scripts').follow_script(config)

    @wraps(merge)
    def merge_and_resolve(config: Any, options: Any, *args: Any, **kwargs: Any) -> None:
        if not _resolve(config, options, r'model\..*|\w+_root|.*pipeline\..*'):
            merge(config, options, *args, **kwargs)

    def assign_and_resolve(config: Any, key: str, value: Any) -> None:
        assign(config, key, value)
        _resolve(config, {key: value}, '')

    def update_and_resolve(config: Any, *args: Any, **kwargs: Any) -> None:
        config._cfg_dict.update(*args, **kwargs)
        if names_our_parts(config):
            _resolve(config, {key: config[key] for key in dict(*args, **kwargs)}, '')

    config_class.update = update_and_resolve
    config_class.__init__, config_class.merge_from_dict = initialise_and_resolve, merge_and_resolve
    config_class.__setitem__ = config_class.__setattr__ = assign_and_resolve


def names_our_parts(config: Any) -> bool:
    found = entries(getattr(config, '_cfg_dict', config))
    return any(str(dict.get(entry, 'type')).startswith('mmovar.') for _, entry in found)


def _resolve(config: Any, options: Mapping[str, Any], other_keys: str | None) -> bool:
    """Apply options if one is a shortcut or matches ``other_keys``, or with None, in any case."""
    if _AS_WRITTEN.get() or not names_our_parts(config):
        return False
    from mmovar.config.loading import resolve
    from mmovar.config.shortcuts import SHORTCUTS

    if other_keys is not None and not any(
        key.partition('.')[0] in SHORTCUTS or re.fullmatch(other_keys, key) for key in options
    ):
        return False
    resolve(config, options)
    return True
