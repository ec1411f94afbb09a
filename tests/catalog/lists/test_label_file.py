import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmovar.catalog.lists import label_file
from mmovar.catalog.lists.label_file import read_label_file
from mmovar.errors import InputError
from mmovar.research.preparation.list_files import format_label_file

NAMES = ('brush hair', '跑步', 'Tipping it, so it falls')


def read(folder, text, name='classes.txt'):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_label_file(folder / name).names


@pytest.mark.parametrize(
    'text',
    [
        'brush hair\n跑步\nTipping it, so it falls',
        '\ufeffbrush hair \r\n\r\n 跑步\r\n"Tipping it, so it falls"\r\n,,\r\n',
        'brush hair\r跑步\rTipping it, so it falls\r',
        '# mine\nClass name\nbrush hair\n跑步\nTipping it, so it falls',
        'My classes:\nbrush hair\n跑步\nTipping it, so it falls',
        'Gym study\n\nname\nbrush hair\n跑步\nTipping it, so it falls',
        'id,name\n0,brush hair\n1,跑步\n2,"Tipping it, so it falls"',
        'id,name\n0,brush hair\n1,跑步\n2,Tipping it, so it falls',
        'Study 2024;;\n;;\nNAME;ID;Note\n跑步;1;\nbrush hair;0;"a\nb"\nTipping it, so it falls;2;x',
        ',name\n0,brush hair\n1,跑步\n2,"Tipping it, so it falls"',
        'sep=;\n编号;名称\n0.0;brush hair\n1.0;跑步\n2.0;Tipping it, so it falls',
        'class_id\tlabel\n2\t跑步\n1\tbrush hair\n3\tTipping it, so it falls',
        '1 brush hair\r\n2 跑步\r\n3 Tipping it, so it falls\r\n',
        'id,name\n0,"brush\nhair"\n1,跑步\n2,"Tipping it, so it falls"',
        'id,name\n0,brush hair\n1,跑步\n2,\u2003Tipping it, so it falls',
        '1. brush hair\n2. 跑步\n3. Tipping it, so it falls',
        'id name\n0: brush hair\n1: 跑步\n2: Tipping it, so it falls',
        '"sep=,"\nbrush hair\n跑步\nTipping it, so it falls',
        'sep=;;\nbrush hair;\n跑步;\nTipping it, so it falls;',
        'My classes 2024\nbrush hair 0\n跑步 1\nTipping it, so it falls 2',
        'brush hair 0\n跑步 1\nTipping it, so it falls 2',
    ],
)
@pytest.mark.filterwarnings('ignore:.*left out')
def test_saved_forms_give_the_same_names(tmp_path, text):
    assert read(tmp_path, text) == NAMES


@pytest.mark.parametrize(
    'text', ['["b", "a"]', '{"a": "1", "b": "0"}', '{"1": "a", "0": "b"}', '\ufeff{"b": 1, "a": 2}']
)
def test_json(tmp_path, text):
    assert read(tmp_path, text, 'labels.json') == ('b', 'a')


@pytest.mark.parametrize(
    'names',
    [
        ('3 point shot', '360 dunk'),
        ('1 arm pushup', '2 arm pushup'),
        ('camera 1', 'camera 2', 'camera 3'),
        ('10', '2', '1'),
        ('reading a report', 'walk'),
        ('Making a list', 'Attending class'),
        ('walk', 'action', 'run'),
        ('x' * 10_000, 'y' * 10_000),
        ('run', 'walk', '1 arm pushup'),
        ('run', 'walk', 'jump', 'cut, label', 'sit'),
    ],
    ids=lambda names: names[0][:20],
)
def test_names_that_look_like_tables_stay_names(tmp_path, names):
    assert read(tmp_path, '\n'.join(names)) == names


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('\n\n', 'names no class'),
        ('run\nwalk\nRun', 'line 3: .* named twice'),
        ('0,run\n1,walk\n3,jump', 'line 3: class 3 follows class 1'),
        ('0 run\n0 walk\n1 jump', 'line 2: two classes have the number 0'),
        ('0,run\nwalk\n1,jump', "line 2: 'walk' is not a number and a name"),
        ('id,name\n0,run\n1,\n2,jump', 'line 3: a class has no name'),
        ('id,name\n0,"run\n1,walk', 'line 2: the quotes are unbalanced'),
        ('List of classes\nrun\nwalk', 'line 1: .* may be a title or a class'),
        ('run\nwalk\nlabel\njump', 'line 1: .* may be a title or a class'),
        ('Gym study\n\nrun\nwalk', 'line 1: .* may be a title or a class'),
        ('action\nrun\nwalk', "line 1: 'action' may be a title or a class"),
        ('run,walk,jump', 'all names are on one line'),
        ('run\tfast\nwalk\tslow', 'line 1: .* several columns'),
        ('café'.encode('latin-1'), 'not UTF-8'),
        ('run\nwalk'.encode('utf-16-le'), 'not UTF-8'),
        ('x' * 10_001, 'line 1: a line may have at most'),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_doubt_is_an_error(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ('text', 'said'),
    [
        ('name\naction\nrun', "line 1: left out the title 'name'"),
        ('Mine:\naction\nrun', "line 1: left out the title 'Mine:'"),
        ('Mine\n0,action\n1,run', "line 1: left out the title 'Mine'"),
        ('id,name,note\n0,action,x\n1,run,y', "line 1: left out the column 'note'"),
    ],
)
def test_what_is_left_out_is_said_once(tmp_path, text, said):
    with pytest.warns(UserWarning, match=said) as caught:
        assert read(tmp_path, text) == ('action', 'run')
    assert len(caught) == 1


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('[' * 100_000, 'nested too deeply|not valid JSON'),
        ('{"a": %s}' % ('1' * 5000), 'number is too long|in place of a number'),
        ('["\\ud800"]', 'not UTF-8'),
        ('{"a": 0, "a": 1}', "'a' is given twice"),
    ],
    ids=['deep', 'long', 'half', 'twice'],
)
def test_odd_json_gets_a_message(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, 'labels.json')


@pytest.mark.filterwarnings('ignore:.*left out')
@pytest.mark.parametrize('text', ['action\nrun', 'taking classes\nrun', 'run\nwave 1\njump 2'])
def test_the_advice_settles_a_doubt(tmp_path, text):
    with pytest.raises(InputError, match='put "name" above it'):
        read(tmp_path, text)
    assert read(tmp_path, f'name\n{text}') == tuple(text.split('\n'))


def test_limit(tmp_path, monkeypatch):
    names = tuple(f'move{number}' for number in range(10_000))
    assert read(tmp_path, '\n'.join(names)) == names
    monkeypatch.setattr(label_file, 'MAX_CLASSES', 9_999)
    with pytest.raises(InputError, match='at most 9,999 classes'):
        read(tmp_path, '\n'.join(names))


any_name = st.one_of(
    st.text('ab1 ,;"\'#:.跑', min_size=1, max_size=6).map(str.strip).filter(bool),
    st.sampled_from(['name', 'label', 'class list', 'id', '0', 'run']),
)


@given(st.lists(any_name, min_size=1, max_size=6, unique=True))
def test_what_is_written_is_read_back(tmp_path_factory, names):
    assert read(tmp_path_factory.getbasetemp(), format_label_file(names)) == tuple(names)


@given(st.text('01a \t,;"\r\n#.:', max_size=40), st.sampled_from(['', 'id,name\n']))
@pytest.mark.filterwarnings('ignore')
def test_any_text_gives_names_or_a_message(tmp_path_factory, text, header):
    try:
        names = read(tmp_path_factory.getbasetemp(), header + text)
    except InputError as error:
        assert 'classes.txt' in str(error)
    else:
        assert all(names) and len(set(names)) == len(names) > 0


def test_a_dash_divides_a_number_from_its_name(tmp_path):
    (tmp_path / 'labels.txt').write_text('1 - walk\n2 - run')
    assert read_label_file(tmp_path / 'labels.txt').names == ('walk', 'run')


def test_numbers_under_an_unknown_title_are_taken_for_the_order_aloud(tmp_path):
    (tmp_path / 'labels.csv').write_text('name,count\nwalk,2\nrun,1')
    with pytest.warns(UserWarning, match="'count' as the classes' order"):
        read_label_file(tmp_path / 'labels.csv')


def test_a_first_action_is_in_doubt_above_a_header_too(tmp_path):
    (tmp_path / 'labels.txt').write_text('action\nlabel\nrun')
    with pytest.raises(InputError, match='may be a title or a class'):
        read_label_file(tmp_path / 'labels.txt')
