"""A config may leave its checkpoints to MMEngine's own hook, whose files only MMEngine opens."""

from pathlib import Path
from typing import Any

from mmovar.checkpoints.files import read_safely
from mmovar.errors import WeightsError


def is_left_to_mmengine(config: Any, file: str | Path | None) -> bool:
    """Whether the config lacks our hook, and the file, if there is one, our description."""
    hook = (config.get('default_hooks') or {}).get('checkpoint') or {}
    if hook.get('type') == 'mmovar.CheckpointHook':
        return False
    if file is None:
        return True
    try:
        return 'mmovar' not in read_safely(Path(file).expanduser())
    except WeightsError:
        return Path(file).expanduser().is_file()
