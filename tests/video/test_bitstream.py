from types import SimpleNamespace

import av
import numpy as np
import pytest

from mmovar.video.bitstream import is_interlaced


@pytest.mark.parametrize('interlaced', [False, True])
def test_interlacing_is_found_with_and_without_the_decoders_field_order(interlaced, tmp_path):
    with av.open(tmp_path / 'clip.mp4', 'w') as container:
        stream = container.add_stream('libx264', 25, {'x264-params': f'interlaced={interlaced:d}'})
        stream.codec_context.width = stream.codec_context.height = 64
        frame = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))
        container.mux(stream.encode(frame) + stream.encode(None))
    with av.open(tmp_path / 'clip.mp4') as container:
        decoder, first = container.streams.video[0].codec_context, next(container.decode())
        older = SimpleNamespace(codec=decoder.codec)
        assert is_interlaced(decoder, first) == is_interlaced(older, first) == interlaced
