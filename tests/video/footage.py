"""Videos whose frames carry their own number and their own way up, so no decoder is trusted."""

from fractions import Fraction

import av
import numpy as np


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
