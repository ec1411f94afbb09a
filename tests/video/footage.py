"""Videos whose frames carry their own number and their own way up, so no decoder is trusted."""

from fractions import Fraction

import av
import numpy as np

from mmovar.video import count_frames, iter_frames, read_frames
from mmovar.video.reading import read_sample

B_FRAMES = {'x264-params': 'keyint=12:bframes=3:b-adapt=0:scenecut=0'}
OPEN_GROUPS = {'x264-params': B_FRAMES['x264-params'] + ':open-gop=1'}
HEVC = {'preset': 'ultrafast', 'x265-params': 'keyint=10:b-adapt=0:log-level=none:pools=none'}
ENCODINGS = {
    'h264.mp4': ('libx264', B_FRAMES),
    'open_groups.mp4': ('libx264', OPEN_GROUPS),
    'h264.mkv': ('libx264', B_FRAMES),
    'hevc.mp4': ('libx265', HEVC),
    'vp9.webm': ('libvpx-vp9', {'g': '12', 'deadline': 'realtime'}),
    'vp8.webm': ('libvpx', {'deadline': 'realtime'}),
    'h264.ts': ('libx264', B_FRAMES),
    'h264.avi': ('libx264', B_FRAMES),
    'h264.flv': ('libx264', B_FRAMES),
    'xvid.avi': ('mpeg4', {'bf': '2'}),
    'mpeg2.mpg': ('mpeg2video', {'bf': '2'}),
    'wmv2.wmv': ('wmv2', {}),
    'loop.gif': ('gif', {}),
}


def numbered_frame(number, height=48, width=64):
    """Draw the number as 16 bars across the middle, and a white top-left corner."""
    frame = np.zeros((height, width, 3), np.uint8)
    frame[: height // 5, : width // 5] = 255
    bits = number >> (np.arange(width) * 16 // width) & 1
    frame[height // 3 : 2 * height // 3] = 255 * bits[:, None]
    return frame


def numbered_frames(count, height=48, width=64):
    return np.stack([numbered_frame(number, height, width) for number in range(count)])


def numbers_of(frames):
    """Read the bars of each frame, and check that it is upright."""
    numbers = []
    for frame in frames:
        white = frame[..., 1] > 128
        assert [white[2, 2], white[2, -3], white[-3, 2], white[-3, -3]] == [1, 0, 0, 0]
        bars = white[len(white) // 2, (2 * np.arange(16) + 1) * white.shape[1] // 32]
        numbers.append(int(bars @ (1 << np.arange(16))))
    return numbers


def assert_shows(path, expected):
    """Hold every way of reading to the numbers that the frames should carry."""
    total = len(expected)
    assert count_frames(path) == total
    assert numbers_of(frame for _, frame in iter_frames(path)) == expected
    rng = np.random.default_rng(0)
    for indices in (range(total), [total - 1, 0, total - 1], *rng.integers(total, size=(4, 3))):
        assert numbers_of(read_frames(path, indices)) == [expected[i] for i in indices]
    sample = read_sample(path, lambda count, fps: np.array([count - 1, count // 2]), None)
    assert sample.total_frames == total
    assert numbers_of(sample.frames) == [expected[-1], expected[total // 2]]


def encode(path, frames, codec='libx264', options=None, *, stamps=None, muxer=None, prepare=None):
    """Write frames at 30 a second, or at ``stamps`` thirtieths of a second."""
    with av.open(str(path), 'w', container_options=muxer or {}) as container:
        stream = container.add_stream(codec, 30, options or {})
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = 'rgb8' if codec == 'gif' else 'yuv420p'
        if prepare:
            prepare(stream)
        for picture, stamp in zip(frames, stamps or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format='rgb24')
            frame.pts, frame.time_base = stamp, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def remux(source, target, edit):
    """Copy the packets that ``edit`` gives back, without decoding them."""
    with av.open(str(source)) as reader, av.open(str(target), 'w') as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in edit([packet for packet in reader.demux(video=0) if packet.size]):
            packet.stream = stream
            writer.mux(packet)
    return target


def write_with_sound(path, colours, loud):
    """Write a second of each colour, with a key frame each, and a tone between two times."""
    with av.open(path, 'w') as container:
        video = container.add_stream(
            'libx264', 8, dict(g='8', sc_threshold='0'), width=16, height=16
        )
        sound = container.add_stream('aac', 16_000, layout='mono')
        for second, colour in enumerate(colours):
            for _ in range(8):
                picture = np.full((16, 16, 3), colour, np.uint8)
                container.mux(video.encode(av.VideoFrame.from_ndarray(picture)))
            tone = (
                np.sin(np.arange(16_000, dtype='f4')[None] / 4) / 2 * (loud[0] <= second < loud[1])
            )
            frame = av.AudioFrame.from_ndarray(tone, 'fltp', 'mono')
            frame.sample_rate, frame.pts = 16_000, 16_000 * second
            container.mux(sound.encode(frame))
        container.mux([*video.encode(None), *sound.encode(None)])


def sound_of(path):
    """Return the seconds between which it is loud."""
    with av.open(path) as container:
        loud = [it for it in container.decode(audio=0) if np.abs(it.to_ndarray()).mean() > 0.1]
    return loud[0].time, loud[-1].time + loud[-1].samples / loud[-1].sample_rate
