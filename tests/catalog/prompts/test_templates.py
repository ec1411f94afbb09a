import json
import re

import pytest

from mmovar.catalog import BENCHMARKS, build_vocabulary
from mmovar.errors import InputError


def test_prompts_have_names_in_words():
    names = ('brush_hair', 'ApplyEyeMakeup', 'BMXBiking', 'playing PlayStation', 'ÉcrireÀ', '跑步')
    words = ('brush hair', 'Apply Eye Makeup', 'BMX Biking', names[3], 'Écrire À', '跑步')
    vocabulary = build_vocabulary(names)
    assert (vocabulary.names, vocabulary.prompts) == (names, tuple(zip(words)))
    assert build_vocabulary(names, dict(split_names=False)).prompts == tuple(zip(names))


def test_braces_in_names_and_descriptions_stay_text():
    vocabulary = build_vocabulary(['{description} \\1'], dict(descriptions={0: '{name} {0}'}))
    assert vocabulary.prompts == (('{description} \\1: {name} {0}',),)


def test_presets():
    assert build_vocabulary(['run'], 'photo').prompts == (('a photo of a run.',),)
    froster = build_vocabulary(['run'], dict(preset='froster', descriptions=dict(run='Fast.')))
    assert froster.prompts == (('Fast.',),)
    assert 'a video of run. Fast.' in froster.alternatives[0]


def test_open_vclip_averages_28_prompts_in_training_and_testing():
    vocabulary = build_vocabulary(['run'], 'open_vclip')
    (prompts,) = vocabulary.class_prompts()
    assert vocabulary.class_prompts(step_seed=3) == (prompts,)
    verbs = 'using|doing|during|performing|practicing'
    form = f'a (photo|video|example|demonstration) of (a person (({verbs}) )?)?run\\.'
    assert len(set(prompts)) == 28
    assert all(re.fullmatch(form, prompt) for prompt in prompts)


def test_uneven_descriptions_give_even_alternatives():
    prompts = dict(
        templates=['{name}', '{description}'],
        alternatives='{name}! {description}',
        descriptions=dict(a=['x', 'y'], b='z'),
    )
    vocabulary = build_vocabulary(['a', 'b'], prompts)
    assert vocabulary.prompts == (('a', 'x', 'y'), ('b', 'z'))
    assert vocabulary.alternatives == (('a! x', 'a! y'), ('b! z', 'b! z'))


@pytest.mark.parametrize(
    'table',
    [{'1': 'B', '0': 'A'}, {'Sit Up': 'B', 'run': ['A'], 'other': 'C'}, {'0': 'A', 'sit_up': 'B'}],
)
def test_descriptions_by_index_or_name(tmp_path, table):
    (tmp_path / 'd.json').write_text(json.dumps(table), 'utf-8-sig')
    vocabulary = build_vocabulary(['run', 'sit_up'], dict(descriptions=tmp_path / 'd.json'))
    assert vocabulary.prompts == (('run: A',), ('sit up: B',))


@pytest.mark.parametrize(
    ('prompts', 'message'),
    [
        ('foto', 'no prompt preset'),
        ('described', 'only the benchmarks come with descriptions'),
        (dict(template=['{name}']), "no setting 'template'"),
        (dict(templates=['{label}']), 'no other field'),
        (dict(templates=['a video']), 'must have {name}'),
        (dict(templates=[]), 'no template'),
        (dict(preset='photo', descriptions={}), 'no template has {description}'),
        (dict(descriptions=dict(a='x')), "'b' has no description"),
        (dict(descriptions={0: 'x'}), "'b', has no description"),
        (dict(descriptions={1: 'x', 2: 'y'}), 'no class 2'),
        (dict(descriptions=dict(a='x', b='')), 'Give a text'),
        (dict(descriptions='absent.json'), 'no such JSON file'),
    ],
)
def test_bad_prompts(prompts, message):
    with pytest.raises(InputError, match=message):
        build_vocabulary(['a', 'b'], prompts)


def test_a_repeated_json_key_is_an_error(tmp_path):
    (tmp_path / 'd.json').write_text('{"a": "x", "a": "y"}')
    with pytest.raises(InputError, match='given twice'):
        build_vocabulary(['a'], dict(descriptions=tmp_path / 'd.json'))


@pytest.mark.parametrize('classes', [[], ['a', 'a'], ['a', 3], ['a', ' '], 'absent.txt', 5])
def test_bad_classes(classes):
    with pytest.raises(InputError):
        build_vocabulary(classes)


@pytest.mark.parametrize(
    ('name', 'count'), [*zip(BENCHMARKS, (400, 600, 51, 101, 174), strict=True)]
)
def test_every_benchmark_class_has_its_own_description(name, count):
    assert len(set(build_vocabulary(name, dict(templates='{description}')).prompts)) == count
