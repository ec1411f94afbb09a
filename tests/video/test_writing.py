import os
import subprocess
import sys

import av
import numpy as np
import pytest

from mmovar.errors import InputError
from mmovar.video import VideoError, iter_frames, probe, read_frames, transcode, write_video
from tests.video.footage import encode, numbered_frames, numbers_of


@pytest.mark.parametrize(('height', 'width', 'fps'), [(48, 64, 30000 / 1001), (49, 65, 7.5)])
def test_written_frames_come_back(tmp_path, height, width, fps):
    path = tmp_path / 'new' / 'clip.mp4'
    write_video(path, iter(numbered_frames(9, height, width)), fps)
    info = probe(path)
    assert (info.height, info.width, info.fps, info.codec) == (height, width, fps, 'h264')
    assert info.duration == pytest.approx(9 / fps, abs=1e-3)
    assert numbers_of(read_frames(path, range(9))) == list(range(9))


WRITE_AND_COPY = """
import numpy as np
from mmovar.video import transcode, write_video
scene = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
scene = scene.repeat(4, 0).repeat(4, 1)
write_video('clip.mp4', (np.roll(scene, 3 * step, (0, 1)) for step in range(24)), 12)
transcode('clip.mp4', 'copy.mp4')
"""


def test_the_same_frames_give_the_same_file_whatever_the_heap_held(tmp_path):
    written = set()
    for filler in ('77', '200'):
        environment = os.environ | {'MALLOC_PERTURB_': filler}
        command = [sys.executable, '-c', WRITE_AND_COPY]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        written.add(tuple((tmp_path / name).read_bytes() for name in ('clip.mp4', 'copy.mp4')))
    assert len(written) == 1


def test_colours_come_back(tmp_path):
    write_video(tmp_path / 'clip.mp4', np.full((1, 32, 32, 3), (200, 30, 90), np.uint8), 30)
    colour = read_frames(tmp_path / 'clip.mp4', [0])[0, 9, 9]
    assert colour.tolist() == pytest.approx([200, 30, 90], abs=3)


@pytest.mark.parametrize(
    ('frames', 'fps', 'cause'),
    [
        ([], 30, 'no frames'),
        (numbered_frames(2), 0, 'fps is 0'),
        (numbered_frames(2) / 255, 30, 'frame 0 is float64'),
        ([*numbered_frames(2), *numbered_frames(1, 32, 32)], 30, 'frame 2 is'),
    ],
)
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, frames, fps, cause):
    path = tmp_path / 'clip.mp4'
    path.write_bytes(b'old')
    with pytest.raises(InputError, match=cause):
        write_video(path, frames, fps)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b'old'


def test_a_copy_is_small_upright_and_seekable_with_the_same_frames_and_times(tmp_path):
    stamps = [*range(20), *range(20, 60, 2)]
    source = encode(
        tmp_path / 'phone.mp4',
        np.rot90(numbered_frames(40, 96, 170), -1, axes=(1, 2)),
        stamps=stamps,
        prepare=lambda stream: stream.set_display_rotation(90),
    )
    transcode(source, tmp_path / 'copy.mp4', short_side=48)
    times, frames = zip(*iter_frames(tmp_path / 'copy.mp4'), strict=True)
    assert frames[0].shape == (48, 86, 3)
    assert numbers_of(frames) == list(range(40))
    assert times == pytest.approx(np.array(stamps) / 30)
    with av.open(str(tmp_path / 'copy.mp4')) as container:
        assert sum(packet.is_keyframe for packet in container.demux(video=0)) >= 3


def test_a_copy_is_never_enlarged(tmp_path):
    transcode(encode(tmp_path / 'a.avi', numbered_frames(5), 'mpeg4'), tmp_path / 'copy.mp4')
    info = probe(tmp_path / 'copy.mp4')
    assert (info.height, info.width, info.fps) == (48, 64, 30)


def test_a_copy_never_replaces_its_original(tmp_path):
    write_video(tmp_path / 'clip.mp4', numbered_frames(2), 30)
    (tmp_path / 'link').symlink_to(tmp_path)
    with pytest.raises(InputError, match='replace its original'):
        transcode(tmp_path / 'clip.mp4', tmp_path / 'link' / 'clip.mp4')


def test_a_target_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / 'taken.mp4').mkdir()
    with pytest.raises(VideoError, match=r"taken\.mp4: the video can't be written"):
        write_video(tmp_path / 'taken.mp4', numbered_frames(2), 30)
