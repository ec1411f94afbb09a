import lzma
import random
from pathlib import Path

import pytest
import torch

from mmovar.checkpoints.files import read_checkpoint, write_checkpoint
from mmovar.errors import WeightsError
from mmovar.models.clip_source import CLIPSource
from tests.tiny import small_checkpoint

RELEASED = Path(__file__).parent / 'samples/checkpoint_1.pth.xz'


@pytest.fixture(params=['slim.safetensors', 'full.pth', 'released.pth'])
def file(request, tmp_path):
    path = tmp_path / request.param
    if path.stem == 'released':
        path.write_bytes(lzma.decompress(RELEASED.read_bytes()))
    else:
        write_checkpoint(read_checkpoint(small_checkpoint('simva/demo', tmp_path / 'a.pth')), path)
    return path


def test_zeros_in_a_tensor_are_noticed(file):
    content = bytearray(file.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 36_000] = bytes(36_000)
    file.write_bytes(content)
    for read in (read_checkpoint, lambda path: CLIPSource(weights=str(path)).towers):
        with pytest.raises(WeightsError, match=f'{file.name} is cut off or damaged'):
            read(file)


def test_a_flipped_bit_is_refused_or_changes_nothing(file):
    sound, content, draw = read_checkpoint(file), file.read_bytes(), random.Random(0)
    # The names and the description lie at the two ends.
    places = [draw.randrange(-20_000, 20_000) for _ in range(50)]
    refused = 0
    for number, place in enumerate([*places, *draw.sample(range(len(content)), 10)]):
        spoilt, copy = bytearray(content), file.with_stem(f'copy{number}')
        spoilt[place] ^= 1 << draw.randrange(8)
        copy.write_bytes(spoilt)
        try:
            read = read_checkpoint(copy)
        except WeightsError:
            refused += 1
        else:
            assert (read.description, read.meta) == (sound.description, sound.meta)
            torch.testing.assert_close(read.weights, sound.weights, rtol=0, atol=0)
        copy.unlink()
    assert refused > 10
