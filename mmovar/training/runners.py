"""Build MMEngine's Runner for a config and the model that it describes."""

from copy import deepcopy
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.run_folder import Start
from mmovar.layers.base_aggregator import BaseAggregator
from mmovar.ops import pick_backend
from mmovar.training.engine import CheckpointHook
from mmovar.training.engine.cpu_warning import CpuWarningHook
from mmovar.training.engine.devices import prepare_devices
from mmovar.training.engine.zero_shot_check import ZeroShotCheckHook
from mmovar.training.stored_features import use_stored_features

_RUNNERS_BUILT = count()


class _Runner(Runner):
    def dump_config(self) -> None:
        """The config to keep is the one that was given, and not one bound to a checkpoint."""


def build_runner(
    config: Config, description: ModelDescription, start: Start, deferred: bool, suffix: str = ''
) -> Runner:
    """Return a runner, having saved the config in its folder with ``suffix`` after the name.

    With ``deferred``, a checkpoint will bring the encoder's weights.
    """
    settings = deepcopy(config)
    prepare_devices(settings)
    settings.load_from, settings.resume = start
    if deferred and description.encoder:
        settings.model = awaiting_checkpoint(description)
    if not settings.get('train_dataloader'):
        # Options meant for several methods may give frozen CLIP a part of a schedule.
        settings.train_cfg = settings.optim_wrapper = settings.param_scheduler = None
    # Runners of one name that start within a second would share their log.
    if earlier := next(_RUNNERS_BUILT):
        settings.setdefault('experiment_name', f'run{earlier + 1}')
    runner = _Runner.from_cfg(settings)
    for hook in runner.hooks:
        if isinstance(hook, CheckpointHook):
            hook.description = description
    runner.register_hook(CpuWarningHook())
    use_stored_features(runner)
    runner.register_hook(ZeroShotCheckHook())
    if runner.rank == 0:
        config.dump(Path(runner.work_dir, f'{Path(config.filename or "config").stem}{suffix}.py'))
    if any(isinstance(module, BaseAggregator) for module in runner.model.modules()):
        device = next(runner.model.parameters()).device
        runner.logger.info(f'The default back end on {device} is {pick_backend(device)}.')
    return runner


def awaiting_checkpoint(description: ModelDescription) -> dict[str, Any]:
    """Return the config of a model that loads no pre-trained weights, since a checkpoint will."""
    assert description.encoder is not None
    return description.parts | dict(clip=dict(asdict(description.encoder), deferred=True))
