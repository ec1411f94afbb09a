"""Build MMEngine's Runner for a config."""

from itertools import count

from mmengine.config import Config
from mmengine.runner import Runner

from mmovar.engine.checkpoint import Checkpoint, check_same_model
from mmovar.engine.data_parallel import join_cpu_ranks
from mmovar.errors import WeightsError
from mmovar.models.clip_source import brings_architecture, resolve_architecture

_RUNNERS_BUILT = count()


def build_runner(config: Config) -> Runner:
    join_cpu_ranks(config.get('launcher', 'none'))
    if not config.get('train_dataloader'):
        # Options meant for several methods may give frozen CLIP a part of a schedule.
        config.train_cfg = config.optim_wrapper = config.param_scheduler = None
    # Runners of one name that start within a second would share their log.
    if earlier := next(_RUNNERS_BUILT):
        config.setdefault('experiment_name', f'run{earlier + 1}')
    return Runner.from_cfg(config)


def is_open_vocabulary(config: Config) -> bool:
    """Whether the model is one of mmovar's recognizers, and not a stock one with our parts."""
    return 'clip' in config.model


def expect_checkpoint(config: Config, checkpoint: Checkpoint) -> None:
    """Check that a checkpoint suits the config, and have it stand in for CLIP's own file."""
    stored, model = checkpoint['mmovar']['model'], config.model
    architecture = stored.get('clip', {}).get('architecture', {})
    if not brings_architecture(model.clip.get('weights', '')):
        architecture = resolve_architecture(model.clip.get('architecture', architecture))
    check_same_model(stored, {**model, 'clip': dict(architecture=architecture)})
    take_clip_from(config, checkpoint)


def take_clip_from(config: Config, checkpoint: Checkpoint) -> None:
    """Build the checkpoint's CLIP, with its normalisation unless the config sets another."""
    stored, model = checkpoint['mmovar']['model'], config.model
    if 'clip' not in stored:
        raise WeightsError(f'The checkpoint is of {stored["type"]}, which has no text encoder.')
    model.clip = dict(model.clip, architecture=stored['clip']['architecture'], deferred=True)
    normalisation = {key: stored['data_preprocessor'][key] for key in ('mean', 'std')}
    model.data_preprocessor = normalisation | (model.get('data_preprocessor') or {})
