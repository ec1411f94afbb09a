"""Train a config."""

from copy import deepcopy
from pathlib import Path

from mmengine.config import Config
from mmengine.runner import Runner

from mmovar.apis.runners import build_runner, expect_checkpoint, is_open_vocabulary, take_clip_from
from mmovar.checkpoints.averaging import check_descent
from mmovar.checkpoints.files import Checkpoint, read_checkpoint
from mmovar.checkpoints.run_folder import last_checkpoint
from mmovar.engine.data_parallel import unwrapped
from mmovar.errors import InputError, WeightsError
from mmovar.models.recognizers import InterpolatedWeightsRecognizer
from mmovar.models.state_dicts import describe_mismatch, is_pretrained


def train(config: Config) -> Runner:
    """Train, resume or fine-tune, as the keys ``resume``, ``load_from`` and ``start_from`` say."""
    if not config.get('train_dataloader'):
        raise InputError(f'{config.filename} has nothing to train. Test it as it is.')
    earlier = last_checkpoint(config.work_dir)
    if config.get('resume'):
        config.load_from = config.get('load_from') or (earlier and str(earlier))
    elif earlier:
        raise InputError(
            f'{config.work_dir} holds an earlier run. Continue it with --resume, or choose another '
            '--work-dir.'
        )
    as_given = deepcopy(config)
    if config.get('resume'):
        as_given.resume, as_given.load_from = False, None
    start = None
    if is_open_vocabulary(config):
        if config.get('load_from'):
            expect_checkpoint(config, read_checkpoint(config.load_from))
        elif config.get('start_from'):
            start = read_checkpoint(config.start_from)
            take_clip_from(config, start)
    runner = build_runner(config)
    if runner.rank == 0 and config.filename:
        # The runner has saved a config that is bound to one checkpoint.
        as_given.dump(Path(runner.work_dir, Path(config.filename).name))
    if start:
        _start_from(runner, start)
    runner.train()
    return runner


def use_mixed_precision(config: Config) -> None:
    """Switch mixed precision on, on the CPU too."""
    wrapper = config.optim_wrapper
    if wrapper.get('type', 'OptimWrapper') in ('OptimWrapper', 'AmpOptimWrapper'):
        wrapper.pop('loss_scale', None)
        wrapper.type = 'mmovar.MixedPrecisionWrapper'
    wrapper.on_cpu = True


def _start_from(runner: Runner, checkpoint: Checkpoint) -> None:
    """Take another method's encoders, and each of its other parts that fits."""
    model = unwrapped(runner.model)
    if model.distiller or isinstance(model, InterpolatedWeightsRecognizer):
        check_descent(checkpoint, model.clip.pretrained())
    model.init_weights()
    state, stored = model.state_dict(), checkpoint['state_dict']

    def part_of(name: str) -> str:
        return 'encoders' if is_pretrained(name) else f'new weights of the {name.split(".")[0]}'

    for part in dict.fromkeys(map(part_of, state)):
        ours, theirs = (
            {n: w for n, w in side.items() if part_of(n) == part} for side in (state, stored)
        )
        if not (mismatch := describe_mismatch(ours, theirs)):
            state.update(theirs)
            runner.logger.info(f'The {part} start from the checkpoint.')
        elif part == 'encoders':
            raise WeightsError(f"The encoders in start_from don't fit this model: {mismatch}.")
        else:
            runner.logger.warning(f'The {part} start afresh, since in the checkpoint {mismatch}.')
    model.load_state_dict(state)
