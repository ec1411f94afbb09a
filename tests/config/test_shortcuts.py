import json
from typing import ClassVar

import pytest
from mmaction.registry import DATASETS, METRICS

from mmovar import config_path
from mmovar.config.loading import load_config
from mmovar.errors import InputError
from mmovar.models.clip_source import CLIPSource
from mmovar.registry import MODELS
from mmovar.training.testing import run_test
from tests.stand_ins import stand_in_benchmark
from tests.tiny import ARCHITECTURE, small_config, small_model


@pytest.fixture(scope='module')
def data_root(tmp_path_factory):
    root = tmp_path_factory.mktemp('data')
    for benchmark in ('hmdb51', 'ucf101'):
        stand_in_benchmark(benchmark, root / benchmark)
    return str(root)


def datasets(config):
    return config.train_dataloader.dataset, config.test_dataloader.dataset


def pipelines(config):
    return [*(dataset.pipeline for dataset in datasets(config)), config.test_pipeline]


def flipping(config):
    (flip,) = [step for step in pipelines(config)[0] if step.type == 'mmovar.Flip']
    return flip.probability


@pytest.mark.parametrize('root', ['/videos', '/videos/', 'data/more'])
def test_data_root_moves_every_benchmark(root):
    training, test = datasets(load_config('simva/k400_zs', dict(data_root=root)))
    roots = [training.data_root, *(each.data_root for each in test.benchmarks.values())]
    assert roots == [f'{root.rstrip("/")}/{name}' for name in ('k400', 'hmdb51', 'ucf101', 'k600')]


def test_one_benchmarks_root_wins_over_data_root():
    options = {'train_dataloader.dataset.data_root': 'data/mine', 'data_root': '/videos'}
    training, test = datasets(load_config('simva/k400_zs', options))
    assert (training.data_root, test.benchmarks.k600.data_root) == ('data/mine', '/videos/k600')


def test_shots_and_draw_pick_the_training_list():
    assert datasets(load_config('simva/ssv2_fs', dict(shots=4)))[0].shots == 4
    assert datasets(load_config('simva/ssv2_b2n', dict(draw=3)))[0].draw == 3


def test_num_frames_reaches_the_pipelines_and_aims_position_embedding():
    config = load_config('aim/hmdb51_b2n', dict(num_frames=5))
    assert [pipeline[0].num_frames for pipeline in pipelines(config)] == [5, 5, 5]
    assert config.model.backbone.num_frames == 5


@pytest.mark.parametrize(
    ('name', 'sides'), [('simva', [128, 128, 128]), ('froster', [(112, 128), 112, 112])]
)
def test_image_size_scales_frames_and_crops(name, sides):
    found = pipelines(load_config(f'{name}/hmdb51_b2n', dict(image_size=112)))
    assert [pipeline[0].short_side for pipeline in found] == sides
    assert [found[0][1].size, found[1][1].crop_size, found[2][1].crop_size] == [112, 112, 112]


def test_a_stock_configs_own_variable_is_no_shortcut(tmp_path):
    path = tmp_path / 'stock.py'
    path.write_text("num_frames = 8\nmodel = dict(type='Recognizer3D', backbone=dict(t_size=8))")
    assert load_config(path).model == dict(type='Recognizer3D', backbone=dict(t_size=8))


def test_flip():
    assert flipping(load_config('simva/hmdb51_fs', dict(flip=False))) == 0
    assert flipping(load_config('simva/ssv2_fs', dict(flip=True))) == 0.5


def test_prompts_reach_training_testing_and_inference():
    config = load_config('simva/hmdb51_fs', dict(prompts='photo'))
    assert [each.prompts for each in (*datasets(config), config.test_pipeline[-1])] == ['photo'] * 3


@pytest.mark.parametrize(
    ('name', 'options', 'message'),
    [
        ('simva/hmdb51_b2n', dict(shots=4), 'shots=4 has nothing to change'),
        ('simva/hmdb51_fs', dict(draw=2), 'draw=2 has nothing to change'),
        ('simva/hmdb51_fs', dict(as_published='tc_clip'), "use 'vifi_clip' or 'froster'"),
        ('simva/hmdb51_fs', dict(flip='no'), 'use True or False'),
        ('simva/hmdb51_fs', dict(image_size='big'), 'a whole number'),
        ('simva/hmdb51_fs', dict(image_size=0), 'a whole number'),
    ],
)
def test_a_shortcut_that_cannot_apply_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        load_config(name, options)


@pytest.mark.parametrize(
    ('lineage', 'kick', 'make_up'),
    [
        (None, ['kick', 'kick ball'], 'apply eye makeup'),
        ('vifi_clip', ['kick ball', 'kick'], 'applyeyemakeup'),
        ('froster', ['kick ball', 'kick'], 'apply eye makeup'),
    ],
)
def test_as_published_restores_names(data_root, lineage, kick, make_up):
    def vocabularies(dataset, lineage):
        options = dict(data_root=data_root, as_published=lineage, prompts='name')
        training, test = (
            DATASETS.build(dict(each, pipeline=[]))
            for each in datasets(load_config(f'simva/{dataset}_fs', options))
        )
        return training.vocabulary, test.vocabulary_of(0)

    right = vocabularies('hmdb51', None)[0].names
    for vocabulary in vocabularies('hmdb51', lineage):
        assert [vocabulary.names[right.index(name)] for name in ('kick', 'kick ball')] == kick
    for vocabulary in vocabularies('ucf101', lineage):
        assert vocabulary.prompts[0][0].lower() == make_up


@pytest.mark.parametrize(
    ('lineage', 'mean', 'deviation', 'flips'),
    [
        (None, (0.481, 0.458, 0.408), (0.269, 0.261, 0.276), 0),
        ('vifi_clip', (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 0),
        ('froster', (0.481, 0.458, 0.408), (0.269, 0.261, 0.276), 0.5),
    ],
)
def test_as_published_restores_normalisation_and_flipping(lineage, mean, deviation, flips):
    preprocessor = small_model('vifi_clip/ssv2_fs', as_published=lineage).data_preprocessor
    assert (preprocessor.mean.flatten() / 255).tolist() == pytest.approx(mean, abs=1e-3)
    assert (preprocessor.std.flatten() / 255).tolist() == pytest.approx(deviation, abs=1e-3)
    assert preprocessor.blending is not None
    assert flipping(load_config('vifi_clip/ssv2_fs', dict(as_published=lineage))) == flips


def test_flip_wins_over_as_published():
    assert flipping(load_config('froster/ssv2_b2n', dict(as_published='froster', flip=False))) == 0


@pytest.mark.parametrize('lineage', [None, 'vifi_clip'])
def test_results_record_as_published(data_root, tmp_path, lineage):
    options = dict(data_root=data_root, work_dir=str(tmp_path), as_published=lineage)
    run_test(small_config('clip/hmdb51_fs', **options))
    assert json.loads((tmp_path / 'results.json').read_bytes())['as_published'] == lineage


def test_simvas_zero_shot_recipe_hands_its_top_classes_to_the_metric():
    recipe = load_config('simva/k400_zs_wse')
    assert METRICS.build(recipe.test_evaluator).top_classes == recipe.model.neck.sampler.budget
    assert METRICS.build(load_config('simva/hmdb51_b2n').test_evaluator).top_classes is None


def test_a_setting_of_the_prompts_keeps_their_preset():
    for key in ('prompts', 'test_dataloader.dataset.prompts'):
        config = load_config('simva/ucf101_b2n', {f'{key}.split_names': False})
        assert config.test_dataloader.dataset.prompts == dict(preset='described', split_names=False)


def test_a_users_file_yields_to_the_command_line_and_cannot_set_a_root(tmp_path):
    file = tmp_path / 'mine.py'
    file.write_text(f"_base_ = {config_path('simva/hmdb51_b2n.py')!r}\nprompts = 'photo'\n")
    config = load_config(file, {'test_dataloader.dataset.prompts': 'name'})
    assert config.train_dataloader.dataset.prompts == 'photo'
    assert config.test_dataloader.dataset.prompts == 'name'
    file.write_text(file.read_text() + "data_root = 'elsewhere'")
    with pytest.raises(InputError, match='--cfg-options data_root=elsewhere'):
        load_config(file)


def test_a_users_file_finds_a_packaged_config_wherever_it_is_installed(tmp_path):
    file = tmp_path / 'mine.py'
    file.write_text("_base_ = __import__('mmovar').config_path('simva/custom.py')\nnum_frames = 8")
    expected = load_config('simva/custom', dict(num_frames=8)).train_dataloader
    assert load_config(file).train_dataloader == expected
    file.write_text("import mmovar\n_base_ = mmovar.config_path('simva/custom.py')")
    with pytest.raises(InputError, match='starts without imports'):
        load_config(file)


def inheriting(folder, name, text):
    (folder / 'mine.py').write_text(f'_base_ = {config_path(f"{name}.py")!r}\n{text}\n')
    return folder / 'mine.py'


def test_a_users_file_may_patch_by_position(tmp_path):
    patches = """
_base_.test_pipeline[-1].classes = 'ucf101'
_base_.train_dataloader.dataset.pipeline[2].probability = 0.5
_base_.test_dataloader.dataset.pipeline[0].num_frames = 4
_base_.test_dataloader.dataset.prompts = 'name'
"""
    config = load_config(inheriting(tmp_path, 'vifi_clip/ssv2_b2n', patches))
    assert (config.test_pipeline[-1].classes, flipping(config)) == ('ucf101', 0.5)
    assert [pipeline[0].num_frames for pipeline in pipelines(config)] == [32, 4, 32]
    assert [dataset.prompts for dataset in datasets(config)] == ['photo', 'name']


class Undeclared:
    def __init__(self, num_frames=16, length=16):
        pass


class Declared(Undeclared):
    follows: ClassVar = dict(length='num_frames')


@pytest.fixture
def outside_heads(monkeypatch):
    for head in (Undeclared, Declared):
        monkeypatch.setitem(MODELS.module_dict, head.__name__, head)


@pytest.mark.parametrize(
    ('head', 'argument'), [('Declared', 'length'), ('Undeclared', 'num_frames')]
)
def test_an_outside_part_follows(outside_heads, tmp_path, head, argument):
    expected = {'type': f'mmovar.{head}', argument: 8}
    option = {'model.head._delete_': True, 'model.head.type': f'mmovar.{head}'}
    assert load_config('simva/demo', option | dict(num_frames=8)).model.head == expected
    file = inheriting(tmp_path, 'simva/demo', 'num_frames = 8')
    assert load_config(file, option).model.head == expected


def test_a_declared_part_takes_the_recipes_frames(outside_heads):
    option = {'model.head._delete_': True, 'model.head.type': 'mmovar.Declared'}
    config = load_config('simva/demo', option)
    assert config.model.head.length == 6


def test_an_undeclared_part_that_states_another_value_is_refused(outside_heads, tmp_path):
    head = "model = dict(head=dict(_delete_=True, type='mmovar.Undeclared', num_frames=16))"
    with pytest.raises(InputError, match=r"num_frames is 16.*follows = dict\(num_frames='num_f"):
        load_config(inheriting(tmp_path, 'simva/demo', head), dict(num_frames=8))


def test_an_option_for_one_place_wins_over_a_shortcut():
    options = {'test_dataloader.dataset.pipeline.0.num_frames': 2, 'num_frames': 8}
    config = load_config('simva/hmdb51_fs', options)
    assert [pipeline[0].num_frames for pipeline in pipelines(config)] == [8, 2, 2]


OWN = dict(templates=['{name}, that is {description}'])


@pytest.mark.parametrize(
    ('own', 'option', 'expected'),
    [
        (OWN, dict(descriptions='d.json'), dict(OWN, descriptions='d.json')),
        (dict(descriptions='d.json'), OWN, dict(OWN, descriptions='d.json')),
        (dict(OWN, descriptions='d.json'), dict(preset='photo'), dict(preset='photo')),
        ('froster', dict(descriptions='d.json'), dict(preset='froster', descriptions='d.json')),
        ('open_vclip', dict(descriptions='d.json'), dict(descriptions='d.json')),
        (None, dict(descriptions='d.json'), dict(descriptions='d.json')),
    ],
)
def test_a_setting_of_the_prompts_keeps_a_data_sets_others(tmp_path, own, option, expected):
    file = inheriting(
        tmp_path, 'simva/custom', f'_base_.train_dataloader.dataset.prompts = {own!r}'
    )
    config = load_config(file, {f'prompts.{key}': value for key, value in option.items()})
    assert config.train_dataloader.dataset.prompts == expected


def test_descriptions_reach_a_suites_subsets_with_its_templates(demo_data, tmp_path):
    file = inheriting(tmp_path, 'clip/demo', f'_base_.test_dataloader.dataset.prompts = {OWN!r}')
    descriptions = {name: f'{name}ing' for name in ('jump', 'run', 'sit', 'dive', 'wave')}
    config = load_config(file, {'data_root': str(demo_data), 'prompts.descriptions': descriptions})
    suite = DATASETS.build(config.test_dataloader.dataset)
    assert suite.vocabulary_of(0).prompts[0] == ('jump, that is jumping',)


@pytest.mark.parametrize(
    ('name', 'options', 'size', 'prompts'),
    [
        ('clip/zs', {}, 16, 'photo'),
        ('simva/custom', {}, 16, 'photo_of'),
        ('simva/custom', dict(image_size=224, prompts='name'), 224, 'name'),
        ('clip/zs', {'test_pipeline.1.crop_size': 32, 'prompts.descriptions': 'd'}, 32, ...),
        ('simva/hmdb51_fs', {}, 16, 'described'),
    ],
)
def test_size_and_prompts_come_with_the_model(monkeypatch, name, options, size, prompts):
    monkeypatch.setattr(CLIPSource, 'prompts', 'photo')
    monkeypatch.delattr(CLIPSource, 'towers')
    clip = {'model.clip.architecture': ARCHITECTURE, 'model.clip.weights': 'random'}
    tested = load_config(name, clip | options).test_dataloader.dataset
    assert tested.pipeline[1].crop_size == size
    assert tested.prompts == (dict(descriptions='d') if prompts is ... else prompts)
