"""Have MMAction2's scripts honour their flags for a config that names our parts.

They drop ``--seed`` if the config has one, refuse ``--amp`` for our wrapper, expect keys for
``--auto-scale-lr`` and ``--show-dir``, and keep the demo's label file from the model. They parse
their flags before they read the config, so we settle those then.
"""

from argparse import Namespace
from copy import deepcopy
from pathlib import Path

from mmengine.config import Config

from mmovar.config.checks import COMMANDS_KEYS
from mmovar.config.loading import resolve
from mmovar.config.stock_tools import as_written
from mmovar.errors import InputError
from mmovar.interop.callers import callers_variables
from mmovar.interop.labels import is_vocabulary, vocabulary_step

# A script is known by these arguments, so that a user's copy of it counts too.
_TRAIN = {'amp', 'auto_scale_lr', 'seed', 'diff_rank_seed', 'deterministic', 'cfg_options'}
_TEST = {'checkpoint', 'dump', 'show', 'show_dir', 'wait_time', 'cfg_options'}
_DEMOS = [{'checkpoint', 'label', source} for source in ('video', 'video_path', 'camera_id')]
_REFUSED = {
    ('target_layer_name', 'use_frames'): "needs a classifier's layers. Use `mmovar explain`",
    ('output_prefix', 'long_video_mode'): "needs a cls_head. Call the model's `extract_feat`",
    ('ngpus', 'dataset_size'): "counts batches, and our rates follow steps. Read a run's log",
}
_GET_FLOPS = {'config', 'shape'}


def follow_script(config: Config) -> None:
    """Prepare a config that has just been read, if one of the scripts is reading it."""
    flags = _flags_naming(config.filename)
    given = vars(flags).keys()
    refusal = next((why for names, why in _REFUSED.items() if given >= {*names}), None)
    if given == _GET_FLOPS:
        refusal = "can't trace their features. Use `mmovar benchmark`"
    is_demo = any(given >= demo for demo in _DEMOS)
    if not (refusal or is_demo or given >= _TRAIN or given >= _TEST):
        return
    from mmovar.config.recognizers import is_open_vocabulary  # These bring PyTorch.
    from mmovar.interop.plain_files import is_left_to_mmengine

    is_ours = is_open_vocabulary(config.get('model'))
    if refusal:
        if is_ours:
            raise InputError(f"This tool can't take mmovar's recognizers: it {refusal}.")
        return
    if is_demo:
        if is_ours and Path(str(flags.label)).is_file():
            steps = [step for step in config.test_pipeline if not is_vocabulary(step)]
            config.test_pipeline = [*steps, vocabulary_step(config, flags.label)]
        return
    if given >= _TRAIN:
        _follow_training(config, flags, is_ours)
    elif is_ours and (flags.show or flags.show_dir is not None):
        with as_written():
            config.merge_from_dict({'default_hooks.visualization.type': 'mmovar.PicturesHook'})
    options = flags.cfg_options or {}
    runs_commands = is_ours and not is_left_to_mmengine(config, vars(flags).get('checkpoint'))
    if runs_commands:
        resolve(deepcopy(config), options, check=True)
    if runs_commands or any(key.partition('.')[0] in COMMANDS_KEYS for key in (*config, *options)):
        config.setdefault('runner_type', 'mmovar.Commands')


def _flags_naming(file: str | None) -> Namespace:
    for variables in callers_variables() if file else ():
        flags = variables.get('args')
        if isinstance(flags, Namespace) and str(getattr(flags, 'config', '')) == file:
            return flags
    return Namespace()


def _follow_training(config: Config, flags: Namespace, is_ours: bool) -> None:
    from mmovar.training.training import use_mixed_precision

    if randomness := config.get('randomness'):
        switches = ('diff_rank_seed', 'deterministic')
        randomness.update({key: True for key in switches if getattr(flags, key)})
        if flags.seed is not None:
            randomness['seed'] = flags.seed
    wrapper = config.get('optim_wrapper') or {}
    if flags.amp and (is_ours or wrapper.get('type') == 'mmovar.MixedPrecisionWrapper'):
        flags.amp = False
        if wrapper:
            use_mixed_precision(config)
    if flags.auto_scale_lr and (batch := (config.get('train_cfg') or {}).get('total_batch')):
        config.auto_scale_lr = {'base_batch_size': batch, **(config.get('auto_scale_lr') or {})}
