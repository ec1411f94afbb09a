"""What Triton needs besides its package: it compiles a launcher in C at its first launch."""

import os
import shutil
import sysconfig
from pathlib import Path


def missing_build_tools() -> str | None:
    """Say what is missing, and how to get it."""
    missing = []
    if not any(map(shutil.which, [os.environ['CC']] if 'CC' in os.environ else ['gcc', 'clang'])):
        missing.append('a C compiler (apt install gcc, or set CC)')
    if not Path(sysconfig.get_config_var('INCLUDEPY'), 'Python.h').is_file():
        missing.append(f'Python.h (apt install python{sysconfig.get_python_version()}-dev)')
    return f"Triton's first launch needs {' and '.join(missing)}" if missing else None
