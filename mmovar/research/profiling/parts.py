"""Follow which part of a recognizer is at work, in the forward and the backward pass."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Any

from torch import Tensor

# For each part, its slot and the method through which the recognizer calls it.
SLOTS = {
    'input': ('data_preprocessor', 'forward'),
    'image_encoder': ('backbone', 'extract'),
    'text_encoder': ('text_encoder', 'forward'),
    'aggregator': ('neck', 'forward'),
    'distiller': ('distiller', 'loss'),
}
Gauge = Callable[[], float]
"""Returns a reading for the time since it was last called."""


class PartTracker:
    """Share a gauge's readings among the parts. It alters the model, which must be a spare one.

    Autograd undoes the forward pass in reverse order, so a part's backward pass starts when the
    first gradient reaches one of its outputs, and lasts until another part's starts.
    """

    def __init__(self, model: Any) -> None:
        self._gauge: Gauge = float
        self._part = 'other'
        self._readings: dict[str, list[float]] = defaultdict(list)
        for part, (slot, method) in SLOTS.items():
            if (module := getattr(model, slot)) is not None:
                self.follow(part, module, method)
        if model.text_follows_video:
            self.follow('text_encoder', model.text_encoder, 'condition')

    def follow(self, part: str, owner: object, method: str) -> None:
        """Count the calls of ``owner.method``, and their backward passes, towards ``part``."""
        original = getattr(owner, method)

        def followed(*args: Any, **kwargs: Any) -> Any:
            self._switch(part)
            result = original(*args, **kwargs)
            for output in _tensors(result):
                if output.grad_fn is not None:
                    output.register_hook(lambda gradient: self._switch(part))
            self._switch('other')
            return result

        setattr(owner, method, followed)

    @contextmanager
    def reading(self, gauge: Gauge) -> Iterator[dict[str, list[float]]]:
        """Yield each part's readings, which are complete when the block ends."""
        gauge()
        self._gauge, self._part, self._readings = gauge, 'other', defaultdict(list)
        yield self._readings
        self._switch('other')

    def _switch(self, part: str) -> None:
        self._readings[self._part].append(self._gauge())
        self._part = part


def increments(total: Callable[[], float]) -> Gauge:
    """Return a gauge of how much a running total has grown."""
    last = total()

    def gauge() -> float:
        nonlocal last
        before, last = last, total()
        return last - before

    return gauge


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict) or is_dataclass(value):
        for item in (value if isinstance(value, dict) else vars(value)).values():
            yield from _tensors(item)
