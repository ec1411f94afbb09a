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
    """Return a config's ``model`` with the names, if its head leaves ``training_classes`` open."""
    head = model.get('head') or {}
    if head.get('training_classes', ()) is not None:
        return model
    return {**model, 'head': {**head, 'training_classes': list(names())}}
