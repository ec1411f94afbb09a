import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmovar.encoding.batching import Batcher
from mmovar.encoding.streams import quietly, read_ahead, side_by_side
from mmovar.errors import InputError
from mmovar.layers import precision
from mmovar.models import FeatureRequest, VideoFeatures

CPU = torch.device('cpu')


def numbered(first, count, frames=1):
    return torch.arange(first, first + count).view(-1, 1, 1, 1, 1).expand(-1, 3, frames, 2, 2)


def as_features(clips):
    return VideoFeatures(clips[:, 0, :, 0].float())


def test_what_waits_is_encoded_together_and_each_thread_gets_its_own():
    sizes = []

    def encode(clips, request):
        while not sizes and len(batcher._waiting) < 6 - len(clips) // 3:
            threading.Event().wait(0.001)
        sizes.append(len(clips))
        return as_features(clips)

    batcher = Batcher(encode, CPU)
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda n: batcher(numbered(3 * n, 3), FeatureRequest()), range(6))
        assert torch.cat([it.frames[:, 0, 0] for it in found]).tolist() == list(range(18))
    assert len(sizes) == 2
    assert max(sizes) <= batcher.frames


@given(st.integers(1, 20), st.integers(1, 40), st.integers(1, 3))
def test_batches_halve_until_they_fit(room, count, frames):
    def encode(clips, request):
        if len(clips) > room:
            raise torch.OutOfMemoryError('CUDA out of memory.')
        return as_features(clips)

    batcher = Batcher(encode, CPU)
    features = batcher(numbered(0, count, frames), FeatureRequest())
    assert features.frames[:, 0, 0].tolist() == list(range(count))
    assert batcher.frames >= min(room * frames // 2, 16)


def test_no_room_for_one_clip_is_explained():
    def encode(clips, request):
        raise torch.OutOfMemoryError('CUDA out of memory.')

    with pytest.raises(InputError, match=r'no memory left for 2 frame.*--device cpu'):
        Batcher(encode, CPU)(numbered(0, 5, 2), FeatureRequest())


def test_reading_ahead_is_bounded_and_closes_its_source():
    made, closed = [], []

    def source():
        try:
            for number in range(100):
                made.append(number)
                yield number or None
        finally:
            closed.append(True)

    reader = read_ahead(source(), 3)
    assert [next(reader), next(reader)] == [None, 1]
    reader.close()
    assert closed and len(made) <= 6
    assert list(read_ahead(source(), 3))[1:] == list(range(1, 100))


def test_jobs_side_by_side_keep_their_order_and_stop_with_a_failure():
    together = threading.Barrier(3, timeout=20)

    def work(number, show):
        together.wait()
        while number:
            show(0.5)
        raise InputError('the first')

    with pytest.raises(InputError, match='the first'):
        list(side_by_side(work, range(3), quietly, 3))
    assert list(side_by_side(lambda n, show: -n, range(9), quietly, 3)) == list(range(0, -9, -1))


@pytest.mark.filterwarnings('ignore:.*CUDA is not available')
@pytest.mark.parametrize(('value', 'runs'), [(1.0, 1), (1e6, 2)])
def test_what_overflows_in_half_precision_is_run_again_in_single(value, runs, monkeypatch):
    monkeypatch.setattr(precision, 'infers_in_half', lambda device: True)
    dtypes = [torch.float32, torch.float16]

    def run():
        tokens = torch.full((1, 1, 1, 2), value).to(dtypes.pop())
        return VideoFeatures(torch.ones(1, 1, 2), layers={1: tokens})

    with torch.no_grad():
        tokens = precision.on_tensor_cores(run, CPU).layers[1]
    assert (2 - len(dtypes), tokens.dtype, tokens.max()) == (runs, torch.float32, value)


def test_a_probe_leaves_cudnn_as_it_was_whatever_threads_and_flags_do(request):
    if conv := getattr(torch.backends.cudnn, 'conv', None):
        request.addfinalizer(partial(setattr, conv, 'fp32_precision', conv.fp32_precision))
        conv.fp32_precision = 'ieee'

    def probe(_):
        with precision.as_on_a_cpu():
            threading.Event().wait(0.002)
            return torch.backends.cudnn.enabled

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(probe, range(12)))
    assert torch.backends.cudnn.enabled
