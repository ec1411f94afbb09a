import av
import numpy as np
import pytest

from mmovar.video import VideoError, probe, read_frames
from mmovar.video.reading import timed_frames

pytestmark = pytest.mark.filterwarnings('error')

COLOURS = np.array([(200, 30, 90), (20, 220, 60), (90, 120, 240), (128, 128, 128), (250, 240, 10)])


def write(path, colours, pixel_format='yuv444p', codec='libx264', **tags):
    """Write a flat frame for each triple of stored values, without loss."""
    with av.open(str(path), 'w') as container:
        stream = container.add_stream(codec, 30, {'qp': '0'} if codec == 'libx264' else {})
        encoder = stream.codec_context
        for name, value in dict(tags, width=32, height=32, pix_fmt=pixel_format).items():
            setattr(encoder, name, value)
        for colour in np.round(colours).astype(np.uint8):
            planes = np.broadcast_to(colour[:, None, None], (3, 32, 32)).copy()
            frame = av.VideoFrame.from_ndarray(planes, format='yuv444p')
            container.mux(stream.encode(frame.reformat(format=pixel_format)))
        container.mux(stream.encode(None))
    return path


def assert_colours(path, tolerance):
    for frame, colour in zip(timed_frames(path), COLOURS, strict=True):
        for short_side in (None, 8, 48):
            assert frame.picture(short_side)[4, 4] == pytest.approx(colour, abs=tolerance)


@pytest.mark.parametrize('pixel_format', ['yuv444p', 'yuv420p', 'yuv420p10le'])
@pytest.mark.parametrize('is_full', [False, True])
def test_ycgco(tmp_path, pixel_format, is_full):
    r, g, b = (COLOURS if is_full else 16 + COLOURS * 219 / 255).T
    stored = np.stack([g / 2 + (r + b) / 4, 128 + g / 2 - (r + b) / 4, 128 + (r - b) / 2], axis=1)
    path = write(tmp_path / 'a.mp4', stored, pixel_format, colorspace=8, color_range=1 + is_full)
    assert_colours(path, 2)


def test_constant_luminance(tmp_path):
    r, _, b = signal = COLOURS.T / 255
    light = np.where(signal < 0.081, signal / 4.5, ((signal + 0.099) / 1.099) ** (1 / 0.45))
    y = 1.099 * ([0.2627, 0.678, 0.0593] @ light) ** 0.45 - 0.099
    cb, cr = (b - y) / np.where(b < y, 1.9404, 1.5816), (r - y) / np.where(r < y, 1.7184, 0.9936)
    stored = np.stack([16 + 219 * y, 128 + 224 * cb, 128 + 224 * cr], axis=1)
    assert_colours(write(tmp_path / 'a.mp4', stored, colorspace=10), 4)


@pytest.mark.parametrize('matrix', range(11, 15))
def test_other_matrices_are_named(tmp_path, matrix):
    path = write(tmp_path / 'a.mp4', COLOURS, colorspace=matrix)
    for read in (probe, lambda p: read_frames(p, [3])):
        with pytest.raises(VideoError, match=rf'matrix_coefficients {matrix}\).*BT\.709'):
            read(path)


@pytest.mark.parametrize(
    'tags', [dict(color_trc=9), dict(color_trc=3, color_primaries=3, colorspace=3)]
)
def test_tags_that_mean_nothing_here_change_nothing(tmp_path, tags):
    plain = write(tmp_path / 'plain.mpg', COLOURS, 'yuv420p', 'mpeg2video')
    tagged = write(tmp_path / 'tagged.mpg', COLOURS, 'yuv420p', 'mpeg2video', **tags)
    assert plain.read_bytes() != tagged.read_bytes()
    np.testing.assert_array_equal(read_frames(tagged, [1]), read_frames(plain, [1]))
