"""Build MMEngine's Runner for a config."""

from itertools import count

from mmengine.config import Config
from mmengine.runner import Runner

from mmovar.checkpoints.files import Checkpoint, check_same_model
from mmovar.engine.data_parallel import join_cpu_ranks
from mmovar.errors import WeightsError
from mmovar.layers.base_aggregator import BaseAggregator
from mmovar.models.clip_source import (
    brings_architecture,
    is_a_place,
    is_at_hand,
    resolve_architecture,
)
from mmovar.ops import pick_backend

_RUNNERS_BUILT = count()


def build_runner(config: Config) -> Runner:
    join_cpu_ranks(config.get('launcher', 'none'))
    if not config.get('train_dataloader'):
        # Options meant for several methods may give frozen CLIP a part of a schedule.
        config.train_cfg = config.optim_wrapper = config.param_scheduler = None
    # Runners of one name that start within a second would share their log.
    if earlier := next(_RUNNERS_BUILT):
        config.setdefault('experiment_name', f'run{earlier + 1}')
    runner = Runner.from_cfg(config)
    if any(isinstance(module, BaseAggregator) for module in runner.model.modules()):
        device = next(runner.model.parameters()).device
        runner.logger.info(f'The default back end on {device} is {pick_backend(device)}.')
    return runner


def is_open_vocabulary(config: Config) -> bool:
    """Whether the model is one of mmovar's recognizers, and not a stock one with our parts."""
    return 'clip' in config.model


def expect_checkpoint(config: Config, checkpoint: Checkpoint) -> None:
    """Check that a checkpoint suits the config, and have it stand in for CLIP's own file."""
    stored, model = checkpoint['mmovar']['model'], config.model
    architecture = stored.get('clip', {}).get('architecture', {})
    if not (config.get('start_from') or brings_architecture(model.clip.get('weights', ''))):
        architecture = resolve_architecture(model.clip.get('architecture', architecture))
    check_same_model(stored, {**model, 'clip': dict(architecture=architecture)})
    take_clip_from(config, checkpoint)


def take_clip_from(config: Config, checkpoint: Checkpoint) -> None:
    """Build the checkpoint's CLIP, with its normalisation unless the config sets another."""
    stored, model = checkpoint['mmovar']['model'], config.model
    if 'clip' not in stored:
        raise WeightsError(f'The checkpoint is of {stored["type"]}, which has no text encoder.')
    # Teachers and ensembling need the CLIP that was fine-tuned. The config may say where it now is.
    named, original = model.clip.get('weights', ''), stored['clip']['weights']
    has_moved = is_a_place(original) and not is_at_hand(original)
    weights = named if named and (is_at_hand(named) or has_moved) else original
    model.clip = dict(architecture=stored['clip']['architecture'], weights=weights, deferred=True)
    normalisation = {key: stored['data_preprocessor'][key] for key in ('mean', 'std')}
    model.data_preprocessor = normalisation | (model.get('data_preprocessor') or {})
