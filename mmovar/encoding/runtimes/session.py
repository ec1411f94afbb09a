"""Run a built model in ONNX Runtime. It needs no PyTorch."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from mmovar.errors import WeightsError

MODEL = 'model'
_ONLY_FATAL_LOGS = 4


def runtime() -> Any:
    # ONNX Runtime reads this when it is imported, and would otherwise report to its makers.
    os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
    import onnxruntime

    return onnxruntime


class Session:
    """Maps one array to several, by default on ``$OMP_NUM_THREADS`` threads or on all cores."""

    def __init__(self, model: Path | bytes, threads: int | None = None, **settings: Any) -> None:
        options, asked = runtime().SessionOptions(), os.environ.get('OMP_NUM_THREADS', '')
        options.log_severity_level = _ONLY_FATAL_LOGS
        options.intra_op_num_threads = threads or (int(asked) if asked.isdecimal() else 0)
        # Between runs the cores are for PyTorch and the decoders.
        options.add_session_config_entry('session.force_spinning_stop', '1')
        for name, value in settings.items():
            setattr(options, name, value)
        try:
            self._session = runtime().InferenceSession(model, options, ['CPUExecutionProvider'])
        except Exception as error:  # Its errors have no common base.
            raise WeightsError(f"ONNX Runtime can't load this model ({error}).") from error
        self._input = self._session.get_inputs()[0].name

    def __call__(self, inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: np.ascontiguousarray(inputs)})
