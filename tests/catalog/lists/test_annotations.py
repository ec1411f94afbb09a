"""Annotation tools' exports, which all say the same here."""

import json

import numpy as np
import pytest

from mmovar.catalog import read_video_list
from mmovar.errors import InputError
from mmovar.video import write_video

SEGMENTS = [('a.mp4#t=0,0.5', 'sit'), ('a.mp4#t=0.5,2', 'walk')]
TABLE = 'Study;Time offset (s);What;In;Out;Recording\n1;0;sit;0;0,5;a.mp4\n1;0;walk;0,5;2;a.mp4\n'
COLUMNS = 'video=Recording,start=In,end=Out,label=What'


def read(folder, content, **options):
    is_text = isinstance(content, str)
    path = folder / ('list.csv' if is_text else 'list.json')
    path.write_text(content if is_text else json.dumps(content))
    listed = read_video_list(path, ['sit', 'walk'], **options)
    return [(file, listed.classes[n]) for file, n in zip(listed.files, listed.labels, strict=True)]


@pytest.mark.parametrize('wrap', [dict, lambda videos: dict(version='1.3', database=videos)])
def test_activitynet(wrap, tmp_path):
    found = [dict(segment=[0, 0.5], label='sit'), dict(segment=[0.5, 2.0], label='walk')]
    assert read(tmp_path, wrap({'a.mp4': dict(annotations=found)})) == SEGMENTS


@pytest.mark.parametrize('address', ['a.mp4', '/data/upload/3/0a1b2c3d-a.mp4'])
def test_label_studio_counts_frames_from_1_at_the_videos_rate(address, tmp_path):
    write_video(tmp_path / 'a.mp4', np.zeros((20, 16, 16, 3), np.uint8), fps=10)
    values = [
        dict(ranges=[dict(start=first, end=last)], timelinelabels=[label])
        for first, last, label in ((1, 5, 'sit'), (6, 20, 'walk'))
    ]
    result = [dict(type='timelinelabels', value=value) for value in values]
    tasks = [dict(data=dict(video=address), annotations=[dict(result=result)])]
    assert read(tmp_path, tasks) == SEGMENTS


@pytest.mark.parametrize('columns', [COLUMNS, 'label=what, END=out, start=in, video=recording'])
def test_any_table_is_read_by_its_named_columns(columns, tmp_path):
    assert read(tmp_path, f'My study\n\n{TABLE}', columns=columns) == SEGMENTS


@pytest.mark.filterwarnings('ignore:.*left out')
def test_an_offset_is_not_taken_for_the_end(tmp_path):
    text = 'video,offset,start,end,label\na.mp4,9,0,0.5,sit\na.mp4,9,0.5,2,walk'
    assert read(tmp_path, text) == SEGMENTS


@pytest.mark.parametrize(
    ('content', 'columns', 'message'),
    [
        (TABLE, None, '--columns video=TITLE'),
        (TABLE, 'video=Recording,start=In,label=What', 'with or without the times'),
        (TABLE, 'video=File,label=What', 'no header near its top'),
        ('video,start,end,label\na.mp4,0,0.0000463,sit', None, "a spreadsheet's days"),
        ({'a.mp4': 'sit'}, None, "not SSv2's, ActivityNet's or Label Studio's"),
    ],
)
def test_a_refusal_names_the_way_out(content, columns, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, columns=columns)
