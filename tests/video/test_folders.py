import os

import numpy as np
import pytest
from PIL import Image

from mmovar.video import (
    VideoError,
    VideoInfo,
    iter_frames,
    probe,
    read_frames,
    stills,
    transcode,
)
from mmovar.video.reading import read_sample
from mmovar.video.source import Source
from tests.video.footage import assert_shows, numbered_frame, numbered_frames, numbers_of

pytestmark = pytest.mark.filterwarnings('error')


def save(folder, pattern, count=12, first=0):
    for number, frame in enumerate(numbered_frames(count), start=first):
        Image.fromarray(frame).save(folder / pattern.format(number))
    return folder


@pytest.mark.parametrize(
    ('pattern', 'first'),
    [
        ('img_{:05}.jpg', 1),
        ('{}.PNG', 0),
        ('cam2 frame ({}).bmp', 95),
        ('跑步-{}.tif', 1),
        ('{}.webp', 1),
    ],
)
def test_frames_come_in_natural_order_without_stray_files(tmp_path, pattern, first):
    save(tmp_path, pattern, first=first)
    for stray in ('Thumbs.db', '._1.jpg', 'cover.jpg', 'poster2.png', '3.txt'):
        (tmp_path / stray).write_bytes(b'not a frame')
    assert_shows(tmp_path, list(range(12)))
    assert probe(tmp_path) == VideoInfo(64, 48, 30, 0.4, 'frames')
    assert [time for time, _ in iter_frames(tmp_path)] == pytest.approx(np.arange(12) / 30)


def test_optical_flow_is_passed_over(tmp_path):
    for pattern in ('flow_x_{:05}.jpg', 'flow_y_{:05}.jpg'):
        save(tmp_path, pattern, 13)
    assert_shows(save(tmp_path, 'img_{:05}.jpg'), list(range(12)))


@pytest.mark.parametrize('rival', ['right_{}.jpg', 'left_{}.png', 'left_{:03}.jpg'])
def test_two_series_are_both_named(tmp_path, rival):
    save(save(tmp_path, 'left_{}.jpg'), rival, 11)
    with pytest.raises(VideoError, match=r'like left_\d+\.jpg or those like'):
        probe(tmp_path)


def test_a_folder_gives_what_its_frames_give_as_an_array(tmp_path):
    def choose(total, fps):
        return np.array([total - 1, round(fps)])

    folder = read_sample(Source(save(tmp_path, '{}.png'), fps=5), choose, 24)
    array = read_sample(Source(numbered_frames(12), fps=5), choose, 24)
    np.testing.assert_equal(tuple(folder), tuple(array))
    assert numbers_of(folder.frames) == [11, 5]


def test_only_the_first_and_the_wanted_pictures_are_read(tmp_path, monkeypatch):
    read, seen = stills._read_picture, []
    monkeypatch.setattr(stills, '_read_picture', lambda *at: seen.append(at[1]) or read(*at))
    read_frames(save(tmp_path, '{}.png'), [9, 4, 9])
    assert seen == ['0.png', '4.png', '9.png']


def test_a_folder_is_cut_and_copied_like_a_file(tmp_path):
    segment = f'{save(tmp_path, "{}.png")}#t=0.1,0.3'
    assert_shows(segment, list(range(3, 9)))
    transcode(segment, tmp_path / 'copy.mp4')
    assert_shows(tmp_path / 'copy.mp4', list(range(3, 9)))
    with pytest.raises(VideoError, match=r'ends, at 0\.40 seconds'):
        probe(f'{tmp_path}#t=1,2')


def test_every_kind_of_picture_becomes_upright_rgb_of_the_first_one_s_size(tmp_path):
    picture = Image.fromarray(numbered_frame(5) // 255 * 200)
    for number, mode in enumerate(['RGB', 'L', 'RGBA', 'LA']):
        picture.convert(mode).save(tmp_path / f'{number}.png')
    picture.quantize().save(tmp_path / '4.png', transparency=b'\x80\x40')
    Image.fromarray(np.asarray(picture)[..., 0].astype(np.uint16) * 257).save(tmp_path / '5.png')
    picture.resize((128, 96), Image.Resampling.NEAREST).save(tmp_path / '6.png')
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(tmp_path / '7.jpg', exif=exif, quality=100)
    picture.convert('CMYK').save(tmp_path / '8.jpg', quality=100)
    frames = read_frames(tmp_path, range(9))
    assert numbers_of(frames) == [5] * 9
    assert np.abs(frames[:, 2, 2].astype(int) - 200).max() <= 2


@pytest.mark.parametrize('fault', ['empty', 'cut', 'pipe', 'link'])
def test_a_bad_picture_is_named(tmp_path, fault):
    path = save(tmp_path, '{}.jpg') / '7.jpg'
    whole = path.read_bytes()
    path.unlink()
    if fault == 'pipe':
        os.mkfifo(path)
    elif fault == 'link':
        path.symlink_to('absent')
    else:
        path.write_bytes(whole[: -50 if fault == 'cut' else 0])
    with pytest.raises(VideoError, match=r'its frame 7\.jpg') as caught:
        read_frames(tmp_path, [7])
    assert caught.value.path == str(tmp_path)


def test_a_picture_with_a_senseless_header_is_named(tmp_path):
    path = save(tmp_path, '{}.tif', 1) / '0.tif'
    # The type of the pixels' offset turns from an integer to a float.
    path.write_bytes(path.read_bytes().replace(b'\x11\x01\x04\x00', b'\x11\x01\x0b\x00'))
    with pytest.raises(VideoError, match=r'its frame 0\.tif'):
        probe(tmp_path)


def test_pictures_past_the_limit(tmp_path):
    (tmp_path / '1.pgm').write_bytes(b'P5 9000 9000 255 ')
    with pytest.raises(VideoError, match='9000×9000 are past the limit'):
        probe(tmp_path)


@pytest.mark.parametrize('name', ['a.png', 'IMG 7.PNG', '跑步.bmp', 'a.b.tiff'])
def test_a_picture_is_a_video_of_one_frame(tmp_path, name):
    Image.fromarray(numbered_frame(5)).save(picture := tmp_path / name)
    assert_shows(picture, [5])
    assert probe(picture) == VideoInfo(64, 48, 30, pytest.approx(1 / 30), 'frames')


def test_a_missing_or_broken_picture_says_so(tmp_path):
    with pytest.raises(VideoError, match='no such file'):
        probe(tmp_path / 'a.jpg')
    (tmp_path / 'a.jpg').write_bytes(b'not a picture')
    with pytest.raises(VideoError, match="it can't be read"):
        probe(tmp_path / 'a.jpg')
