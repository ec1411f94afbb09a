"""Choose the back end for a device."""

import functools
import importlib.util
import logging
import os
import warnings

import torch

from mmovar.errors import InputError
from mmovar.ops.cpu.library import library
from mmovar.ops.gpu.build_tools import missing_build_tools
from mmovar.ops.scan import SCANS
from mmovar.ops.self_check import largest_error

VARIABLE = 'MMOVAR_BACKEND'
# A GPU may round single-precision products to TF32. A wrong kernel is off by far more than these.
TOLERANCES = {torch.float32: 5e-3, torch.float16: 2e-2, torch.bfloat16: 1e-1}

logger = logging.getLogger(__name__)


def pick_backend(device: torch.device | str, name: str | None = None) -> str:
    """Name the back end that the aggregator uses on a device.

    That is ``name`` if given, else ``$MMOVAR_BACKEND`` if set, else the first of the available
    back ends to pass a check against the reference. Each that fails raises a warning, once.

    Raises:
        InputError: The back end asked for is unknown, unavailable or fails its check.
    """
    return _choose(str(device), name)


def available_backends(device: torch.device | str) -> list[str]:
    """List the back ends that are installed for a device, best first. ``'torch'`` always is."""
    return [name for name in SCANS if _obstacle(name, torch.device(device)) is None]


def check_backend(name: str, device: torch.device | str) -> float:
    """Return a back end's largest relative error in outputs and gradients, in single precision.

    Raises:
        InputError: The back end is unknown, unavailable, or fails to run.
    """
    device = torch.device(device)
    problem = _obstacle(name, device)
    if problem is None:
        try:
            return largest_error(name, device, torch.float32)
        except Exception as error:  # Compilers and drivers raise errors of many kinds.
            problem = f'{type(error).__name__}: {error}'
    raise _refusal(name, device, problem)


def _choose(device: str, name: str | None) -> str:
    return _settle(torch.device(device), (name or os.environ.get(VARIABLE, '')).strip().lower())


# What torch.compiler.assume_constant_result does, less its seconds of importing the compiler.
_choose._dynamo_marked_constant = True  # type: ignore[attr-defined]


@functools.cache
def _settle(device: torch.device, name: str) -> str:
    if name:
        problem = _obstacle(name, device) or _fault(name, device)
        if problem:
            raise _refusal(name, device, problem)
    else:
        # A missing compiler deserves a warning. A missing GPU package is the user's choice.
        for name in ['c', 'torch'] if device.type == 'cpu' else available_backends(device):
            problem = _obstacle(name, device) or _fault(name, device)
            if not problem:
                break
            warnings.warn(
                f"The aggregator can't use its {name} back end on {device}, and falls back to a "
                f'slower one: {problem}. Set {VARIABLE}=torch to skip the attempt.',
                RuntimeWarning,
                stacklevel=1,
            )
    logger.info('The aggregator uses its %s back end on %s.', name, device)
    return name


def _obstacle(name: str, device: torch.device) -> str | None:
    """Say what keeps a back end from being tried, if anything."""
    if name not in SCANS:
        return 'there is none of that name'
    if name == 'c':
        if device.type != 'cpu':
            return 'it runs only on the CPU'
        try:
            library()
        except (OSError, RuntimeError) as error:
            return f'it needs GCC or Clang, as cc or in $CC, and a writable cache ({error})'
    elif name != 'torch':
        interpreted = name == 'triton' and os.environ.get('TRITON_INTERPRET') == '1'
        if device.type != 'cuda' and not interpreted:
            return 'it runs only on a GPU'
        if importlib.util.find_spec(name.replace('-', '_')) is None:
            return f'the {name} package is not installed'
    return None


def _fault(name: str, device: torch.device) -> str | None:
    """Run a back end in each type that it may meet, and say what goes wrong, if anything."""
    if name == 'torch':
        return None
    dtypes = [torch.float32]
    if device.type == 'cuda':
        dtypes.append(torch.float16)
        if torch.cuda.is_bf16_supported(including_emulation=False):
            dtypes.append(torch.bfloat16)
    for dtype in dtypes:
        try:
            error = largest_error(name, device, dtype)
        except Exception as failure:  # Compilers and drivers raise errors of many kinds.
            cause = missing_build_tools() if name == 'triton' else None
            return cause or f'{type(failure).__name__}: {failure}'
        if error > TOLERANCES[dtype]:
            return f'it differs from the reference by {error:.1e} in {dtype}'
    return None


def _refusal(name: str, device: torch.device, problem: str) -> InputError:
    others = ', '.join(other for other in available_backends(device) if other != name)
    return InputError(
        f"The back end {name!r} can't be used on {device}: {problem}.\n"
        f'Choose one of {others}, or leave both the argument and {VARIABLE} unset.'
    )
