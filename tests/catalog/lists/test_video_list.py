import csv
import io
import json
import warnings
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmovar.catalog import read_video_list, text_file
from mmovar.errors import InputError
from mmovar.research.preparation.list_files import format_video_list

CLASSES = ['brush hair', '跑步', 'walk']
ROWS = [('a/my clip (1).mp4', 0), ('b/跑;1,2.AVI', 2), ('#3.webm', 1)]


def read(folder, text, classes=CLASSES, name='list.txt', **options):
    (folder / name).write_bytes(text.encode())
    return read_video_list(folder / name, classes, **options)


def rows(listed):
    return list(zip(listed.files, listed.labels, strict=True))


@pytest.mark.parametrize(
    'form',
    [
        '{0} 0\n{1} 2\n{2} 1',
        '\ufeff{0}\t0\r\n\r\n{1}\t2\r\n{2}\t1\r\n\t\r\n',
        '{0},0,\n"{1}",2,\n{2},1,\n,,',
        '{0} ; 0\n{1}   2.0\n# a comment\n{2}|01',
        'Training list 2024\n\n文件;标签\n"{0}";"0"\n\'{1}\';2\n文件;标签\n{2};1',
        'file,label\n{0},0\n{1},2\nfile,label\n{2} 1',
        'Title,,\n,Label,Note,File name\n0,0,"x\ny",{0}\n1,2,,"{1}"\n2,1,,{2}',
        '{0} 0E+00\n{1} 2.000000e+00\n{2} 1',
        '0\t{0}\n2\t{1}\n1\t{2}',
        '{0} brush hair\n{1} walk\n{2} 跑步',
        '{0},Brush_Hair\n{1},"WALK"\n{2},跑步',
    ],
)
@pytest.mark.parametrize('slash', '/\\')
@pytest.mark.filterwarnings('ignore:.*left out')
def test_saved_forms_give_the_same_rows(tmp_path, form, slash):
    text = form.format(*(file.replace('/', slash) for file, _ in ROWS))
    listed = read(tmp_path, text)
    assert rows(listed) == ROWS
    assert listed.checksum == sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('file label\n', 'lists no video'),
        ('a.mp4 1\nb.mp4 2\nc.mp4 3', 'line 3: label 3 is outside .* set first_label=1'),
        ('a.mp4 2\nb.mp4 1', 'line 2: .* may count from 0 or from 1'),
        ('a.mp4 0\nb.mp4 -1', 'line 2: label -1 is outside'),
        ('a.mp4 0\nb.mp4 1.5', 'line 1: .* either names or numbers'),
        ('a.mp4 0\nwalk/b.mp4', 'line 2: .* has no label'),
        ('a.mp4 walk\nb.mp4 wakl', "line 2: .* Did you mean 'walk'"),
        ('a.mp4 0 2', 'line 1: .* more than one label'),
        ('a.mp4,walk,p1', 'line 1: .* more than one label'),
        ('a.mp4 0\nTotal 1', 'line 2: .* names no video'),
        ('walk/a.mp4\nb.mp4 0', 'line 2: .* the first has no label'),
        ('a.mp4 0 1 2', 'line 1: .* more than one label.*file,start,end,label'),
        ('a.mp4 walk 0.0 1.5', 'line 1: .* more than one label'),
        ('a.mp4,walk,0.0,1.5', 'line 1: .* more than one label'),
        ('frames/a 5 30 2', 'line 1: .* more than one label'),
        ('a.mp4 2.5 1.5 walk', 'line 1: the end, 1.5, is not after the start, 2.5'),
        ('file,start,end,label\na.mp4,1,1,0', 'line 2: .* not after the start'),
        ('file,start,end,label\na.mp4,-1,1,0', "line 2: '-1' is not a time"),
        ('file,start,end,label\na.mp4,0,,0', "line 2: '' is not a time"),
        ('file,start,end,label\na.mp4,0,0:75,0', "line 2: '0:75' is not a time"),
        ('file,start,end,label\na.mp4,0,"1,500",0', 'line 2: .* may be 1.500 or 1500'),
        ('file,start,duration,label\na.mp4,0,1,0', 'line 1: segments need'),
        ('file,start_frame,end_frame,label\na.mp4,0,9,0', "line 1: .* remove 'start_frame'"),
        ('file,start (ms),end (ms),label\na.mp4,0,900,0', 'line 1: .* in seconds'),
        ('file,person,day\nwalk/a.mp4,p1,mon', 'line 1: no column is titled as the "label"'),
        ('file,label\n,0', 'line 2: the row names no file'),
        ('file,label\nwalk/a.mp4,', 'line 2: .* has no label'),
        ('file,start,end,label\nwalk/a.mp4,1,2,', 'line 2: .* has no label'),
        ('file,label\na.mp4,0,1', 'line 2: .* more than one label'),
        ('file,label,note\na.mp4,0,1,2', 'line 2: there are more cells'),
        ('file,label,note\na.mp4,0,"x\nb.mp4,1,y', 'line 2: the quotes are unbalanced'),
        ('a.mp4 0\nhttps://example.invalid/b.mp4 1', 'line 2: .* is a URL'),
        ('walk/a.mp4 0\nbrush_hair/b.mp4 2', "line 1: .* in the folder 'walk', which is class 2"),
    ],
)
@pytest.mark.filterwarnings('ignore:.*left out')
def test_doubt_is_an_error(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def read_aloud(*arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        return rows(read(*arguments, **options)), [str(each.message) for each in caught]


@pytest.mark.parametrize(
    'text',
    [
        'video,start,end,label\nlong one.mp4,0.0,1.5,walk\nlong one.mp4,61,3661.25,brush hair',
        'Label;End (s);Start;File\nwalk;1,500;0;long one.mp4\nbrush hair;3661,25;61;long one.mp4',
        'path\tstart_time\tend_time\tclass\nlong one.mp4\t0:00\t0:01.5\t2\n'
        'long one.mp4\t00:01:01\t01:01:01,250\t0',
        'video start end label\nlong one.mp4 0 1.5 walk\nlong one.mp4 1:01 3661.25 brush hair',
        'long one.mp4 0.0 1.5 walk\nlong one.mp4  61  3661.25  brush hair',
        '"long one.mp4","0","1.5","2"\nlong one.mp4, 61, 3661.25, 0',
        'long one.mp4#t=0,1.5 walk\nlong one.mp4#t=61,3661.25,brush hair',
    ],
)
def test_segments(tmp_path, text):
    segments = [('long one.mp4#t=0,1.5', 2), ('long one.mp4#t=61,3661.25', 0)]
    assert read_aloud(tmp_path, text) == (segments, [])


def test_a_row_without_times_is_the_whole_video_and_a_folder_can_give_the_class(tmp_path):
    listed = read(tmp_path, 'video,start,end\nwalk/a.mp4,,\nbrush_hair/b,1,2')
    assert rows(listed) == [('walk/a.mp4', 2), ('brush_hair/b#t=1,2', 0)]


@pytest.mark.parametrize(
    ('text', 'found', 'said'),
    [
        ('My list\nof 2024\na.mp4 0\nMy list', ['a.mp4'], "1: left out the title 'My list', 'of"),
        ('Mine,,\nfile,label\na.mp4,0', ['a.mp4'], "1: left out the title 'Mine'"),
        ('file,label,split,by\na.mp4,0,x,y', ['a.mp4'], "1: left out the column 'split', 'by'"),
        ('file label by\na.mp4 0 x', ['a.mp4'], "1: left out the column 'by'"),
        ('file,sport\na.mp4,0', ['a.mp4'], "1: read the column 'sport' as the label"),
        ('train/test list\na.mp4 0', ['a.mp4'], "1: left out the title 'train/test list'"),
        ('clip walk\na.mp4 walk', ['a.mp4'], "1: left out the title 'clip walk'"),
        ('walk/clip walk\na.mp4 walk', ['walk/clip', 'a.mp4'], "1: read 'walk/clip walk' as a"),
        ('a.xyz walk\na.mp4 walk', ['a.xyz', 'a.mp4'], 'though it may be a title'),
        ('a 30 0\nmy b/c/ 41 2', ['a', 'my b/c'], '1: left out the count of frames'),
        ('a.mp4 walk\nx/b\t30\twalk', ['a.mp4', 'x/b'], '2: left out the count'),
        ('a.mp4 0 1 walk\na.mp4 0 1.0 跑步', ['a.mp4#t=0,1'] * 2, "is 'walk' and '跑步'"),
    ],
)
def test_what_is_left_out_or_doubtful_is_said_once(tmp_path, text, found, said):
    listed, [message] = read_aloud(tmp_path, text)
    assert [file for file, _ in listed] == found
    assert message.startswith(str(tmp_path / 'list.txt')) and said in message


@pytest.mark.parametrize(
    'text',
    [
        'walk/clip 2\nb_1 0',
        'walk/clip walk\nb_1 brush hair',
        'walk\\clip,walk\n"b_1",brush hair',
        'file label\nwalk/clip 2\nb_1 0',
        'frame_dir;label\nwalk/clip;2\nb_1;0',
    ],
)
def test_entries_need_no_suffix(tmp_path, text):
    assert read_aloud(tmp_path, text) == ([('walk/clip', 2), ('b_1', 0)], [])


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('file,labels\na.mp4,walk;run', "line 2: 'walk;run' may be one class or several"),
        ('file,label\na.mp4,"walk,run"', 'one class or several'),
        ('file,labels\na.mp4,walk\nb.mp4,run\nc.mp4,"walk, run"', 'line 4: .* or several'),
        ('file,labels\na.mp4,0 2', 'one class or several'),
        ('a.mp4 walk|run', 'one class or several'),
        ('a.mp4 walk\nb.mp4 run\nc.mp4 walk+run', 'line 3: .* or several'),
        (
            'file,person\nwalk/a.mp4,p1',
            """line 1: no column is titled as the "label". If 'person'""",
        ),
    ],
)
def test_no_class_is_made_of_what_may_be_something_else(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, None)


@pytest.mark.parametrize('label', ['0:01-0:05 walk', '1.5s 3s walk', '30 walk', 'walk 0-5'])
def test_numbers_that_become_part_of_a_name_are_mentioned(tmp_path, label):
    with pytest.warns(UserWarning, match='line 1: .* may be times or columns'):
        assert read(tmp_path, f'a.mp4 {label}', None).classes == (label,)
    assert read_aloud(tmp_path, f'file,class_name\na.mp4,{label}', None)[1] == []
    starts_with_a_time = label[1] in ':.'
    assert len(read_aloud(tmp_path, f'a.mp4 {label}\nb.mp4 run', None)[1]) == starts_with_a_time


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('id,start,duration,label\nk.mp4,1,5,walk', 'segments need'),
        ('name,start_frame,end_frame,label\nk.mp4,30,60,walk', 'segments need'),
        ('movie,start_ms,end_ms,label\nk.mp4,100,900,walk', 'segments need'),
        *(
            (f'video,{titles},label\nk.mp4,1,5,walk', 'segments need')
            for titles in ('t0,t1', 'in,out', 'start (min),end (min)', 'first_frame,last_frame')
        ),
        ('name,person\nwalk/a.mp4,anna\nrun/b.mp4,bob', 'no column is titled'),
        ('file,label\na.mp4,walk, run\nb.mp4,sit', 'more cells than titles'),
    ],
)
def test_a_header_is_never_passed_over_for_a_guess(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, None)


@pytest.mark.parametrize(
    'titles',
    [
        'movie,start,end,label',
        'video,clip_start,clip_end,action_label',
        'id,starting_time,stop,class',
    ],
)
def test_other_titles_for_a_segment(tmp_path, titles):
    assert read_aloud(tmp_path, f'{titles}\nk.mp4,1,5,walk', None) == ([('k.mp4#t=1,5', 0)], [])


def test_a_first_folder_of_frames_needs_no_label(tmp_path):
    assert read_aloud(tmp_path, 'walk/t1\nrun/b.mp4', None)[0] == [('walk/t1', 1), ('run/b.mp4', 0)]


def test_joined_tables_lose_their_second_header_in_any_spelling(tmp_path):
    text = 'File name,Label\na.mp4,walk\n"file_name","label",\nb.mp4,run'
    assert read_aloud(tmp_path, text, None) == ([('a.mp4', 1), ('b.mp4', 0)], [])


@pytest.mark.filterwarnings('ignore:.*may be times')
def test_odd_names_can_be_had(tmp_path):
    assert read(tmp_path, 'file,class_name\na.mp4,walk;run', None).classes == ('walk;run',)
    assert read(tmp_path, 'a.mp4 "0.0 1.5 walk"', None).classes == ('0.0 1.5 walk',)
    # The first release's `split` wrote these.
    assert read(tmp_path, 'a.mp4\t0 1.5 walk', None).classes == ('0 1.5 walk',)
    with pytest.warns(UserWarning, match='read as one'):
        assert read(tmp_path, 'a.mp4\twalk;run', None).classes == ('walk;run',)


def test_what_settles_the_first_label(tmp_path):
    assert read(tmp_path, 'a.mp4 1\nb.mp4 2', first_label=1).labels == (0, 1)
    assert read(tmp_path, 'a.mp4 1\nb.mp4 2', first_label=0).labels == (1, 2)
    assert read(tmp_path, 'BrushHair/a.mp4 1\n跑步/b.mp4 2').labels == (0, 1)
    numbered = tmp_path / 'classInd.txt'
    numbered.write_text('1 run\n2 walk\n3 jump')
    assert read(tmp_path, 'a.mp4 1\nb.mp4 2', numbered).labels == (0, 1)
    assert read(tmp_path, 'a.mp4 0\nb.mp4 2', numbered).labels == (0, 2)
    with pytest.raises(InputError, match='set first_label=0'):
        read(tmp_path, 'a.mp4 0\nb.mp4 1', numbered)


def test_classes_named_by_numerals(tmp_path):
    assert read(tmp_path, 'a.mp4 10\nb.mp4 2', ['10', '2']).labels == (0, 1)
    with pytest.raises(InputError, match='name of a class or its number'):
        read(tmp_path, 'a.mp4 0\nb.mp4 1', ['1', '0'])
    assert read(tmp_path, 'file,class_name\na.mp4,0\nb.mp4,1', ['1', '0']).labels == (1, 0)


@pytest.mark.parametrize(('label', 'classes'), [('C#', ['C', 'C++']), ('level 1.5', ['level 15'])])
def test_other_names_do_not_pass_as_spellings(tmp_path, label, classes):
    with pytest.raises(InputError, match='not one of the classes'):
        read(tmp_path, f'a.mp4 {label}', classes)


def test_a_list_can_name_its_own_classes(tmp_path):
    with pytest.warns(UserWarning, match="line 3: read 'Walk' as 'walk'"):
        listed = read(tmp_path, 'a.mp4 walk\nb.mp4 run\nc.mp4 Walk', None)
    assert (listed.classes, listed.labels) == (('run', 'walk'), (1, 0, 1))
    listed = read(tmp_path, 'run/a.mp4 2\nwalk/b.mp4 1', None)
    assert (listed.classes, listed.labels) == (('walk', 'run'), (1, 0))
    listed = read(tmp_path, 'x/ run /a//\nwalk/b', None)
    assert (listed.classes, listed.files[0]) == (('run', 'walk'), 'x/ run /a')
    with pytest.raises(InputError, match="line 2: 'n/a' is not a number"):
        read(tmp_path, 'a.mp4 0\nb.mp4 n/a\nc.mp4 1', None)
    with pytest.raises(InputError, match='nothing names them'):
        read(tmp_path, 'clips/a.mp4 0\nclips/b.mp4 1', None)


def test_ucf_test_list(tmp_path):
    assert read(tmp_path, 'Walk/v_1.avi\r\nBrushHair/v_2.avi\r\n').labels == (2, 0)


def test_hmdb_lists(tmp_path):
    (tmp_path / 'walk_test_split1.txt').write_text('a.avi 1 \nb;.avi 2 \nc.avi 0 \n')
    (tmp_path / 'brush_hair_test_split1.txt').write_text('#d.avi 2 \ne.avi 1 \n')
    assert rows(read_video_list(tmp_path, CLASSES)) == [('e.avi', 0), ('a.avi', 2)]
    (tmp_path / 'walk_test_split2.txt').write_text('a.avi 2 \n')
    listed = read_video_list(tmp_path / '*_test_split1.txt', CLASSES, testing=True)
    assert rows(listed) == [('#d.avi', 0), ('b;.avi', 2)]
    with pytest.raises(InputError, match='several splits'):
        read_video_list(tmp_path, CLASSES)


@pytest.mark.filterwarnings('ignore:.*left out')
def test_kinetics_csv(tmp_path):
    text = 'label,youtube_id,time_start,time_end,split\n"brush hair",-abcdefghi_,417,427,train\n'
    assert rows(read(tmp_path, text)) == [('-abcdefghi__000417_000427', 0)]
    text = 'label,youtube_id,time_start,time_end,path\nwalk,abcdefghijk,417,427,cut.mp4\n'
    assert rows(read(tmp_path, text)) == [('cut.mp4', 2)]
    text = 'youtube_id,start,end,label\nabcdefghijk,417,427,walk\n'
    assert rows(read(tmp_path, text)) == [('abcdefghijk#t=417,427', 2)]


def test_ssv2_lists(tmp_path):
    records = [dict(id='42', label='brush my hair', template='Brush [hair]', placeholders=['x'])]
    assert rows(read(tmp_path, json.dumps(records), name='train.json')) == [('42', 0)]
    assert rows(read(tmp_path, '42;Brush hair\n7;walk\n')) == [('42', 0), ('7', 2)]
    with pytest.raises(InputError, match='record 1 lacks'):
        read(tmp_path, '[{"id": "1"}]', name='test.json')


def test_limits_come_before_parsing(tmp_path, monkeypatch):
    with (tmp_path / 'huge.txt').open('wb') as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match='at most 1,024 MiB'):
        read_video_list(tmp_path / 'huge.txt', CLASSES)
    monkeypatch.setattr(text_file, 'MAX_LIST_LINES', 3)
    with pytest.raises(InputError, match='at most 3 lines'):
        read(tmp_path, 'nonsense 1\n' * 4)


awkward = st.text('ab1 ,;"\'#!é跑', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(
    pairs=st.lists(st.tuples(awkward.map('{}.mp4'.format), st.integers(0, 2)), min_size=1),
    delimiter=st.sampled_from('\t,;'),
    ending=st.sampled_from(['\n', '\r\n', '\r']),
    header=st.booleans(),
    first=st.integers(0, 1),
)
def test_reads_what_csv_writes(tmp_path_factory, pairs, delimiter, ending, header, first):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerows([('path', 'label')] * header + [(f, label + first) for f, label in pairs])
    assert rows(read(tmp_path_factory.getbasetemp(), text.getvalue(), first_label=first)) == pairs


videos = st.builds(str.__add__, awkward, st.sampled_from(['.mp4', '', '.mp4#t=0.5,12']))


@given(st.lists(st.tuples(videos, awkward), min_size=1))
@pytest.mark.filterwarnings('ignore:.*a second class')
def test_what_is_written_is_read_back(tmp_path_factory, pairs):
    names = list(dict.fromkeys(name for _, name in pairs))
    listed = read(tmp_path_factory.getbasetemp(), format_video_list(pairs), names)
    assert [(file, names[label]) for file, label in rows(listed)] == pairs


pieces = st.sampled_from(
    ['a.mp4', 'file,label', 'file,start,end,label', '1:05', '0', '2', 'walk', *' \t,;"\n/#']
)


@given(st.lists(pieces, max_size=12).map(''.join))
@pytest.mark.filterwarnings('ignore')
def test_any_text_gives_rows_or_a_message(tmp_path_factory, text):
    try:
        listed = read(tmp_path_factory.getbasetemp(), text)
    except InputError as error:
        assert 'list.txt' in str(error)
    else:
        assert all(file and 0 <= label < 3 for file, label in rows(listed))


@pytest.mark.parametrize('row', ['my cat 2.JPG jump', 'my cat 2.JPG,jump', 'jump\tmy cat 2.JPG'])
def test_a_list_may_name_pictures(tmp_path, row):
    (tmp_path / 'list.txt').write_text(f'{row}\n')
    listed = read_video_list(tmp_path / 'list.txt', ['run', 'jump'])
    assert (list(listed.files), list(listed.labels)) == (['my cat 2.JPG'], [1])
