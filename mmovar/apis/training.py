"""Train a config."""

from mmengine.config import Config
from mmengine.runner import Runner

from mmovar.apis.runners import build_runner
from mmovar.checkpoints.averaging import check_descent
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_checkpoint
from mmovar.checkpoints.run_folder import last_checkpoint, starting_point
from mmovar.config.recognizers import is_open_vocabulary
from mmovar.engine.data_parallel import unwrapped
from mmovar.errors import InputError, WeightsError
from mmovar.models.recognizers import InterpolatedWeightsRecognizer
from mmovar.models.state_dicts import describe_mismatch, is_pretrained


def train(config: Config, resume: str | None = None) -> Runner:
    """Train, resume or fine-tune, as the keys ``resume``, ``load_from`` and ``start_from`` say.

    ``resume`` is the value of ``--resume``, which takes the key's place.
    """
    if not config.get('train_dataloader'):
        raise InputError(f'{config.filename} has nothing to train. Test it as it is.')
    start = starting_point(config.work_dir, resume or config.get('resume'), config.get('load_from'))
    if last_checkpoint(config.work_dir) and not start.resumes:
        raise InputError(
            f'{config.work_dir} holds an earlier run. Continue it with --resume, or choose another '
            '--work-dir.'
        )
    loaded = donor = None
    if is_open_vocabulary(config.model):
        if start.path:
            loaded = read_checkpoint(start.path)
        elif config.get('start_from'):
            donor = read_checkpoint(config.start_from)
    if loaded:
        description = loaded.description.for_config(config)
    else:
        description = ModelDescription.of(config, donor.description if donor else None)
    runner = build_runner(config, description, start, deferred=bool(loaded or donor))
    if donor:
        _start_from(runner, donor)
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
    state, stored = model.state_dict(), checkpoint.weights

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
