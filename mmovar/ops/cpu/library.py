"""Compile the C kernels once, and run them on PyTorch's own threads."""

import ctypes
import functools
import hashlib
import os
import shlex
import struct
import subprocess
import tempfile
from pathlib import Path

import torch
from torch import Tensor

SOURCES = Path(__file__).parent
FLAGS = ('-std=gnu11', '-O2', '-ffp-contract=fast', '-fno-math-errno', '-fno-strict-aliasing')
# Rows of a multiple of this many floats are whole vectors on every processor.
WIDEST_VECTOR = 16


class Library:
    """The kernels, built for one processor.

    Raises:
        OSError: There is no compiler, it fails, or the cache can't be written.
    """

    def __init__(self, target: str = '-march=native') -> None:
        self._kernels = ctypes.CDLL(str(_build(target)))
        self.lanes = ctypes.c_int64.in_dll(self._kernels, 'lanes').value
        # Borrowing the OpenMP runtime that PyTorch loaded leaves no second pool to compete with it.
        self._run_team = getattr(ctypes.CDLL(torch._C.__file__), 'GOMP_parallel', None)

    @property
    def instructions(self) -> str:
        """The name of the instruction set that the vectors use."""
        return (ctypes.c_char_p.in_dll(self._kernels, 'instructions').value or b'').decode()

    def zero_sums(self, items: int, *shape: int) -> Tensor:
        """Make room for each thread's own sums over its items."""
        return torch.zeros(_parts(items), *shape, dtype=torch.float32, device='cpu')

    def launch(self, name: str, items: int, *fields: Tensor | int | float) -> None:
        """Call a kernel with the leading fields of its struct. Tensors must be contiguous."""
        values = [field.data_ptr() if isinstance(field, Tensor) else field for field in fields]
        layout = ''.join('d' if isinstance(value, float) else 'q' for value in values)
        parts = _parts(items)
        job = (ctypes.c_int64 * 40)()
        struct.pack_into(f'4q{layout}', job, 0, items, parts, 0, 0, *values)
        kernel = getattr(self._kernels, name)
        if parts > 1 and self._run_team is not None:
            # A team of another size than PyTorch's would make OpenMP end and start threads.
            self._run_team(kernel, job, torch.get_num_threads(), 0)
        else:
            kernel(job)
        if job[3]:
            raise MemoryError(f'{name}: no memory is left for its scratch space.')


@functools.cache
def library() -> Library:
    """The kernels for this machine."""
    return Library()


def floats(*tensors: Tensor) -> list[Tensor]:
    """Convert tensors to what the kernels read, copying only those that need it."""
    return [tensor.float().contiguous() for tensor in tensors]


def _parts(items: int) -> int:
    return max(1, min(items, torch.get_num_threads()))


def _build(target: str) -> Path:
    command = [*shlex.split(os.environ.get('CC') or 'cc'), *FLAGS, target]
    # The macros name the compiler and the instruction set, so unlike machines can share a cache.
    macros = _compile([*command, '-E', '-dM', '-x', 'c', os.devnull])
    recipe = [*command, *sorted(macros.splitlines())]
    recipe += [path.read_text('utf-8') for path in sorted(SOURCES.glob('*.[ch]'))]
    digest = hashlib.sha256('\n'.join(recipe).encode()).hexdigest()[:16]
    cache = Path(os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache') / 'mmovar'
    path = cache / f'kernels-{digest}.so'
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # Several processes may build at once. Each moves a whole file into place.
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            built = Path(folder) / path.name
            _compile([*command, '-shared', '-fPIC', str(SOURCES / 'kernels.c'), '-o', str(built)])
            built.replace(path)
    return path


def _compile(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors='replace', check=False)
    if result.returncode:
        raise OSError(f'{shlex.join(command)} failed: {result.stderr.strip()[-500:]}')
    return result.stdout
