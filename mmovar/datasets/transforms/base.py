"""What the clip transforms share: their randomness, and the checks on their settings."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform

from mmovar.errors import InputError


class ClipTransform(BaseTransform):
    """A transform whose random choices follow from ``results['seed']``, where there is one."""

    def __repr__(self) -> str:
        settings = ', '.join(f'{name}={value!r}' for name, value in vars(self).items())
        return f'{type(self).__name__}({settings})'

    def _random_stream(self, results: dict) -> np.random.Generator:
        seed = results.get('seed')
        if seed is None:
            return np.random.default_rng(np.random.randint(2**32, size=2, dtype=np.uint32))
        # Keyed by class and occurrence, so that dropping one transform leaves the others' choices.
        name, used = type(self).__name__, results.get('random_streams', ())
        results['random_streams'] = (*used, name)
        key = (zlib.crc32(name.encode()), used.count(name))
        return np.random.default_rng(np.random.SeedSequence(int(seed) % 2**64, spawn_key=key))

    @contextmanager
    def _seeded_torch(self, results: dict) -> Iterator[None]:
        """Have torchvision, which draws from PyTorch's global state, follow the seed."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._random_stream(results).integers(2**63)))
            yield

    def _refuse(self, name: str, value: Any, expected: str) -> InputError:
        return InputError(f'{type(self).__name__}: {name} is {value!r}; give {expected}.')

    def _count(self, name: str, value: Any) -> int:
        if not isinstance(value, Integral) or int(value) < 1:
            raise self._refuse(name, value, 'a whole number of at least 1')
        return int(value)

    def _share(self, name: str, value: Any, most: float = 1) -> float:
        if not isinstance(value, Real) or not 0 <= float(value) <= most:
            raise self._refuse(name, value, f'a number from 0 to {most}')
        return float(value)
