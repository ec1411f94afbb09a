"""The dicts in a config, and the classes that they stand for."""

import inspect
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

# Names repeat among the registries, so the end of an entry's key picks one.
_REGISTRIES = {
    r'.*pipeline\b.*': 'TRANSFORMS',
    r'model(?!.*_cfg\b)(\..*)?': 'MODELS',
    r'.*\.dataset(s\.\d+)?|.*\.benchmarks\..*': 'DATASETS',
    r'\w+_dataloader\.(batch_)?sampler': 'DATA_SAMPLERS',
    r'(default|custom)_hooks\.\w+': 'HOOKS',
    r'(train|val|test)_cfg': 'LOOPS',
    r'\w+_evaluator(\.\d+)?': 'METRICS',
    r'optim_wrapper': 'OPTIM_WRAPPERS',
    r'optim_wrapper\.optimizer': 'OPTIMIZERS',
    r'param_scheduler(\.\d+)?': 'PARAM_SCHEDULERS',
    r'model_wrapper_cfg': 'MMENGINE_MODEL_WRAPPERS',
    r'visualizer': 'VISUALIZERS',
    r'visualizer\.vis_backends\.\d+': 'VISBACKENDS',
}


def entries(value: Any, *path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield every dict in a config, with its dotted key."""
    if isinstance(value, dict):
        yield '.'.join(path), value
    if isinstance(value, dict | list | tuple):
        # MMEngine's own `items` would import all that a lazy config names.
        for key, item in dict.items(value) if isinstance(value, dict) else enumerate(value):
            yield from entries(item, *path, str(key))


def is_subset(place: str) -> bool:
    """Whether an entry is a test list in a suite, which supplies what the list doesn't state."""
    return '.benchmarks.' in place


def registry_of(place: str) -> Any:
    from mmaction import registry

    names = (name for pattern, name in _REGISTRIES.items() if re.fullmatch(pattern, place))
    return getattr(registry, next(names, ''), None)


def part_of(place: str, entry: Mapping[str, Any]) -> Any:
    """Return the class that an entry builds, or None. This imports it, and so PyTorch."""
    kind = entry.get('type')
    if kind is None and re.search(r'\.benchmarks\.[^.]+(\.[^.]+)?$', place):
        if 'protocol' in entry or 'subset' in entry:
            kind = 'mmovar.BenchmarkDataset'
        elif isinstance(entry.get('data_root'), str) and not place.endswith('.prompts'):
            kind = 'mmovar.OpenVocabDataset'
    if not isinstance(kind, str):
        return kind
    registry = None if '_scope_' in entry else registry_of(place)
    return None if registry is None else registry.get(kind)


@cache
def arguments_of(part: Any) -> tuple[dict[str, inspect.Parameter], bool]:
    """Return the arguments of a class or function, and whether those are all that it takes.

    ``**kwargs`` go to the class that a part names in ``passes_on``. In our own classes and
    MMEngine's, they otherwise go to the base class. Others may do anything with theirs.
    """
    arguments: dict[str, inspect.Parameter] = {}
    for owner in part.__mro__[:-1] if isinstance(part, type) else [part]:
        function = vars(owner).get('__init__') if isinstance(owner, type) else owner
        if function is None:
            continue
        own = inspect.signature(function).parameters
        named = {n: p for n, p in own.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        arguments = {name: each for name, each in named.items() if name != 'self'} | arguments
        if all(each.kind is not each.VAR_KEYWORD for each in own.values()):
            return arguments, True
        if receiver := vars(owner).get('passes_on'):
            further, complete = arguments_of(receiver)
            return further | arguments, complete
        if not owner.__module__.startswith(('mmovar.', 'mmengine.', 'mmaction.datasets.')):
            break
    return arguments, False
