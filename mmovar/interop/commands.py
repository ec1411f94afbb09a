"""The ``runner_type`` that MMAction2's ``train.py`` and ``test.py`` are given."""

from copy import deepcopy
from typing import Any

from mmengine.config import Config

from mmovar.config.loading import quickly_printed
from mmovar.registry import RUNNERS
from mmovar.training.testing import run_test
from mmovar.training.training import train


@RUNNERS.register_module()
class Commands:
    """Stands where a script expects its runner, and runs ``mmovar train`` or ``mmovar test``."""

    def __init__(self, config: Config) -> None:
        self.config = quickly_printed(deepcopy(config))
        self.config.pop('runner_type')

    @classmethod
    def from_cfg(cls, config: Config) -> 'Commands':
        return cls(config)

    def train(self) -> Any:
        return train(self.config).model

    def test(self) -> dict[str, float]:
        metrics, dump = self.config.test_evaluator, None
        if isinstance(metrics, list) and metrics[-1].get('type') == 'DumpResults':
            dump = metrics.pop()['out_file_path']
        return run_test(self.config, dump=dump)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"This script uses runner.{name}, but mmovar's commands take the place of its runner. "
            "For MMEngine's own, set runner_type='Runner'."
        )
