"""Tell our recognizers from stock ones, which may still use our parts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mmaction.registry import MODELS

from mmovar.models.recognizers import OpenVocabRecognizer


def is_open_vocabulary(model: Mapping[str, Any] | None) -> bool:
    """Whether a config's ``model`` is ours or a subclass. This imports what its type names."""
    kind = (model or {}).get('type')
    found = MODELS.get(kind) if isinstance(kind, str) else kind
    return isinstance(found, type) and issubclass(found, OpenVocabRecognizer)


def with_training_classes(model: Any, names: Callable[[], Sequence[str]]) -> Any:
    """Return a config's ``model`` with the names wherever ``training_classes`` is None."""
    filled = {
        slot: {**part, 'training_classes': list(names())}
        for slot, part in model.items()
        if isinstance(part, Mapping) and part.get('training_classes', ()) is None
    }
    return {**model, **filled} if filled else model


def training_classes_of(model: Mapping[str, Any]) -> Sequence[str]:
    """Return the names that :func:`with_training_classes` gave, if any."""
    parts = [part for part in model.values() if isinstance(part, Mapping)]
    return next(filter(None, (part.get('training_classes') for part in parts)), ())
