"""Every option takes effect or is refused."""

from argparse import Namespace
from pathlib import Path

import mmaction
import pytest

from mmovar import config_path
from mmovar.cli.options import cfg_options
from mmovar.config.loading import load_config, read_config
from mmovar.config.packaged import CONFIG_ROOT
from mmovar.errors import InputError


def with_options(line, name='simva/hmdb51_b2n'):
    return load_config(name, cfg_options(Namespace(cfg_options=line.split())))


@pytest.mark.parametrize(
    ('option', 'nearest'),
    [
        ('test_dataloader.batchsize=2', 'test_dataloader.batch_size'),
        ('test_weights.bta=0.5', 'test_weights.beta'),
        ('env_cfg.cudnn_benchmrk=True', 'env_cfg.cudnn_benchmark'),
        ('env_cfg.mp_cfg.start_method=spawn', 'env_cfg.mp_cfg.mp_start_method'),
        ('default_hooks.checkpiont.interval=2', 'default_hooks.checkpoint'),
        ('default_hooks.checkpiont=None', 'default_hooks.checkpoint'),
        ('default_hooks.checkpoint.intreval=2', 'default_hooks.checkpoint.interval'),
        ('default_hooks.loger=5', 'default_hooks.logger'),
        ('test_pipeline.4.clases=ucf101', 'test_pipeline.4.classes'),
        ('model.nek.channels=8', 'model.neck'),
        ('model.neck.chanels=8', 'model.neck.channels'),
        ('model.clip.weight=siglip', 'model.clip.weights'),
        ('model.head.type=CosineHead', 'mmovar.CosineHead'),
        ('model.data_preprocessor.means=[1,2,3]', 'model.data_preprocessor.mean'),
        ('optim_wrapper.optimizer.type=adamW', 'AdamW'),
        ('optim_wrapper.optimizer.weightdecay=0', 'optim_wrapper.optimizer.weight_decay'),
        ('optim_wrapper.clip_grad.maxnorm=1', 'optim_wrapper.clip_grad.max_norm'),
        ('param_scheduler.warmup=1', 'param_scheduler.warmup_epochs'),
        ('randomness.sed=1', 'randomness.seed'),
        ('train_cfg.epochs=1', 'train_cfg.max_epochs'),
        ('max_epochs=1', 'train_cfg.max_epochs'),
        ('numframes=8', 'num_frames'),
        ('train_data.draw=2', 'train_dataloader.dataset.draw'),
        ('benchmarks.hmdb51.data_root=x', 'test_dataloader.dataset.benchmarks.hmdb51.data_root'),
        ('test_dataloader.dataset.benchmarks.hmbd51=None', 'benchmarks.hmdb51'),
        ('test_dataloader.dataset.benchmarks.hmdb51.dataroot=x', 'benchmarks.hmdb51.data_root'),
        ('train_pipeline.2.probabilty=0', 'train_dataloader.dataset.pipeline.2.probability'),
    ],
)
def test_a_key_that_nothing_reads_is_refused_with_the_nearest(option, nearest):
    with pytest.raises(InputError) as refusal:
        with_options(option)
    assert str(refusal.value).endswith(f'{nearest}?')
    assert '\n' not in str(refusal.value)


@pytest.mark.parametrize(
    ('option', 'message'),
    [
        ('train_dataloader.batch_size=0', 'is 0; use a whole number of at least 1'),
        ('train_dataloader.num_workers=-1', 'at least 0'),
        ('train_cfg.max_epochs=1.5', 'is 1.5; use a whole number'),
        ('optim_wrapper.clip_grad.max_norm=-1', 'at least 0'),
        ('optim_wrapper.optimizer.betas=[0.9]', 'use a list'),
        ('optim_wrapper.optimizer.eps=-1', "optimizer can't be built"),
        ('default_hooks.logger.interval=0', "logger can't be built"),
        ('test_dataloader.num_workers=0 test_dataloader.prefetch_factor=4', "can't be built"),
        ('default_hooks.checkpoint.save_best=top1', 'no val_dataloader'),
        ('auto_scale_lr.enable=True', 'needs auto_scale_lr.base_batch_size'),
        ('default_hooks.timer.priority=LOW', 'give its type too'),
        ('train_cfg.max_epochs=None', 'use a whole number'),
        ('randomness.seed=1x', 'use a whole number'),
        ('test_pipeline.1.crop_size=1x', 'use a whole number or a list'),
        ('env_cfg.mp_cfg.mp_start_method=frok', 'use fork or forkserver or spawn'),
        ('log_level=loud', 'use DEBUG or'),
        ('test_weights=0.5', 'use its settings'),
        ('train_cfg=5', 'use its settings'),
        ('optim_wrapper.optimizer.lr=1e-4x', "is '1e-4x'; use a number"),
        ('optim_wrapper.optimizer.lr=nan', 'use a number'),
        ('optim_wrapper.optimizer.lr.x=1', 'has no setting x'),
        ('optim_wrapper.optimizer.betas=0.9', 'use a list'),
        ('optim_wrapper.optimizer.betas.0=0.8', 'Set optim_wrapper.optimizer.betas itself'),
        ('optim_wrapper.paramwise_cfg.new_lr=fast', 'use a number'),
        ('model.neck.motion=no', 'use True or False'),
        ('model.distiller.weight=1', 'no model.distiller'),
        ('val_dataloader.batch_size=1', 'no val_dataloader'),
        ('train_dataloader.dataset.pipeline.9.size=1', 'from 0 to 6'),
        ('train_dataloader.dataset.pipeline.size=1', 'from 0 to 6'),
        ('train_pipeline.9.size=1', 'numbered from 0 to 6'),
        ('test_pipeline=[]', 'would change nothing'),
        ('custom_imports.imports=[absent_module]', 'absent_module'),
        ('num_frames=1.5', 'a whole number'),
        ('prompts=foto', 'no prompt preset'),
        ('prompts.template={name}', "no setting 'template'"),
    ],
)
def test_a_value_that_nothing_can_use_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        with_options(option)


def test_an_option_on_a_pipeline_reaches_its_loader():
    config = with_options('train_pipeline.2.probability=0 test_pipeline.0.num_clips=3')
    assert config.train_dataloader.dataset.pipeline[2].probability == 0
    assert config.test_dataloader.dataset.pipeline[0].num_clips == 3
    assert config.test_dataloader.dataset.pipeline == config.test_pipeline[:-1]


def test_options_that_the_file_does_not_state_take_effect():
    config = with_options(
        'model.neck.type=mmovar.FeatureAggregationNeck model.neck._delete_=True resume=True '
        'default_hooks.split_check=None default_hooks.timer=None train_cfg.max_epochs=3.0 '
        'test_pipeline.4.classes=ucf101 prompts=photo prompts.split_names=False '
        'stored_features.views=2 test_dataloader.pin_memory=True'
    )
    assert config.model.neck == dict(type='mmovar.FeatureAggregationNeck')
    assert 'split_check' not in config.default_hooks
    assert repr(config.train_cfg.max_epochs) == '3'
    prompts = dict(preset='photo', split_names=False)
    assert (config.test_pipeline[4].classes, config.test_pipeline[4].prompts) == ('ucf101', prompts)


def test_a_users_file_is_checked_and_may_have_keys_for_its_own_hooks(tmp_path):
    file = tmp_path / 'mine.py'
    file.write_text(f'_base_ = {config_path("simva/demo.py")!r}\npatience = 2\n')
    assert with_options('patience=6', file).patience == 6
    file.write_text(file.read_text() + 'model = dict(head=dict(smoothing=0.1))')
    with pytest.raises(InputError, match=r'VolumeHead\) has no setting smoothing.*label_smoothing'):
        load_config(file)


def test_every_packaged_config_passes():
    for path in set(CONFIG_ROOT.rglob('*.py')) - set(CONFIG_ROOT.glob('_base_/**/*.py')):
        read_config(path, {}, check=True)


@pytest.mark.parametrize('method', ['tsn', 'slowfast', 'timesformer', 'uniformerv2', 'mvit'])
def test_mmactions_own_configs_pass(method):
    folder = Path(mmaction.__file__).parent / '.mim/configs/recognition' / method
    config = load_config(min(folder.glob('*.py')), {'test_dataloader.batch_size': 3})
    assert config.test_dataloader.batch_size == 3


def users_file(folder, line, base='simva/demo'):
    (folder / 'mine.py').write_text(f'_base_ = {config_path(base + ".py")!r}\n{line}\n')
    return folder / 'mine.py'


@pytest.mark.parametrize(
    ('line', 'message'),
    [
        ('default_hooks = dict(checkpiont=dict(interval=2))', 'mean default_hooks.checkpoint'),
        ('train_dataloader = dict(batch_size=0)', 'at least 1'),
        ('train_cfg = dict(max_epochs=1.5)', 'a whole number'),
        ("optim_wrapper = dict(optimizer=dict(lr='1e-4x'))", 'use a number'),
        ('env_cfg = dict(cudnn_benchmrk=True)', 'mean env_cfg.cudnn_benchmark'),
        ("model = dict(head=dict(type='mmovar.CosineHead'))", 'has no setting predict_with'),
        ('model = dict(', "can't be read"),
        ("custom_imports = dict(imports=['nowhere'])", "can't be read"),
    ],
)
def test_a_mistake_in_a_file_is_refused_as_in_an_option(line, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_config(users_file(tmp_path, line))


def test_a_misspelt_variable_gives_a_warning(tmp_path):
    with pytest.warns(UserWarning, match='Did you mean num_frames'):
        load_config(users_file(tmp_path, 'num_frame = 8'))


def test_frozen_clip_takes_a_schedules_options_but_not_their_typos():
    with_options('train_cfg.max_epochs=3 optim_wrapper.optimizer.lr=1', 'clip/zs')
    with pytest.raises(InputError, match=r'mean train_cfg\.max_epochs'):
        with_options('train_cfg.max_epoks=3', 'clip/zs')
