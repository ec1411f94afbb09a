"""Train a config."""

import os
from contextlib import nullcontext
from pathlib import Path

from mmaction.registry import DATASETS
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from mmovar.checkpoints.averaging import check_descent
from mmovar.checkpoints.claim import refuse_earlier_run, sole_training
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint
from mmovar.checkpoints.run_folder import Start, starting_point
from mmovar.checkpoints.xclip import open_checkpoint
from mmovar.config.recognizers import is_open_vocabulary, with_training_classes
from mmovar.errors import InputError, WeightsError
from mmovar.models.recognizers import InterpolatedWeightsRecognizer
from mmovar.models.state_dicts import describe_mismatch, is_pretrained
from mmovar.training.engine.data_parallel import unwrapped
from mmovar.training.runners import build_runner

_RANK_VARIABLES = dict(pytorch='RANK', slurm='SLURM_PROCID', mpi='OMPI_COMM_WORLD_RANK')


def train(config: Config, resume: str | None = None) -> Runner:
    """Train, resume or fine-tune, as the keys ``resume``, ``load_from`` and ``start_from`` say.

    ``resume`` is the value of ``--resume``, which takes the key's place.
    """
    if not config.get('train_dataloader'):
        raise InputError(f'{config.filename} has nothing to train. Test it as it is.')
    with sole_training(config.work_dir) if _is_first_rank(config) else nullcontext():
        resuming = resume or config.get('resume')
        start = starting_point(config.work_dir, resuming, config.get('load_from'))
        if not (start.resumes and _lies_in(start.path, config.work_dir)):
            refuse_earlier_run(config.work_dir)
        runner = _runner_from(config, start)
        runner.train()
    return runner


def use_mixed_precision(config: Config) -> None:
    """Switch mixed precision on, on the CPU too."""
    wrapper = config.optim_wrapper
    if wrapper.get('type', 'OptimWrapper') in ('OptimWrapper', 'AmpOptimWrapper'):
        wrapper.pop('loss_scale', None)
        wrapper.type = 'mmovar.MixedPrecisionWrapper'
    wrapper.on_cpu = True


def _lies_in(file: str | None, folder: str) -> bool:
    return Path(file or '').parent.resolve() == Path(folder).resolve()


def _is_first_rank(config: Config) -> bool:
    """The ranks haven't met yet, so ask the launcher."""
    variable = _RANK_VARIABLES.get(config.get('launcher', 'none'), '')
    return int(os.environ.get(variable, 0)) == 0


def _runner_from(config: Config, start: Start) -> Runner:
    config.model = with_training_classes(config.model, lambda: _training_classes(config))
    path = start.path or config.get('start_from')
    if path and not (start.path or is_open_vocabulary(config.model)):
        raise InputError("start_from is for mmovar's recognizers. For a stock one, set load_from.")
    if not (path and is_open_vocabulary(config.model)):
        return build_runner(config, ModelDescription.of(config), start, deferred=False)
    checkpoint = open_checkpoint(path)
    stored = checkpoint.description
    description = stored.for_config(config) if start.path else ModelDescription.of(config, stored)
    description = stored.feeding_the_neck_alike(description)
    if start.resumes:
        description = stored.training_the_same_weights(description)
    runner = build_runner(config, description, start, deferred=True)
    if not start.path:
        _start_from(runner, checkpoint)
    for change in stored.changes_in(description) if start.resumes else ():
        runner.logger.warning(f'The run began with other settings: {change}')
    return runner


def _training_classes(config: Config) -> tuple[str, ...]:
    with DefaultScope.overwrite_default_scope('mmaction'):
        return DATASETS.build(config.train_dataloader.dataset).vocabulary_of(0).names


def _start_from(runner: Runner, checkpoint: Checkpoint) -> None:
    """Take another method's encoders, and each of its other parts that fits."""
    model = unwrapped(runner.model)
    if model.distiller or isinstance(model, InterpolatedWeightsRecognizer):
        check_descent(checkpoint, model.clip.pretrained())
    model.init_weights()
    state, stored = model.state_dict(), checkpoint.weights

    def part_of(name: str) -> str:
        return 'encoders' if is_pretrained(name) else f'new weights of the {name.split(".")[0]}'

    for part in dict.fromkeys(['encoders', *map(part_of, state)]):
        ours, theirs = (
            {n: w for n, w in side.items() if part_of(n) == part} for side in (state, stored)
        )
        if not (mismatch := describe_mismatch(ours, theirs)):
            for name, weight in ours.items():
                weight.copy_(theirs[name])
            runner.logger.info(f'The {part} start from the checkpoint.')
        elif part == 'encoders':
            raise WeightsError(f"The encoders in start_from don't fit this model: {mismatch}.")
        else:
            runner.logger.warning(f'The {part} start afresh, since in the checkpoint {mismatch}.')
        for module in model.modules() if part == 'encoders' else ():
            getattr(module, 'start_from_tower', tuple)()
    model.load_state_dict(state)
