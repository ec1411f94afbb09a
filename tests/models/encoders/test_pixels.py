"""A pre-trained model sees the pixels that its own library would give it."""

import json
import shutil

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

from mmovar.encoding.model import Model
from tests.families import SIGLIP2, write_open_clip
from tests.tiny import SIZE

PICTURE = np.random.default_rng(0).integers(256, size=(45, 80, 3), dtype=np.uint8)


def pixels_of(folder, **options):
    clip = Model(model=folder, frames=1, **options).preprocessor.read(PICTURE[None])
    return clip[0, :, 0] / 127.5 - 1


@pytest.mark.parametrize('interpolation', ['bicubic', 'bilinear'])
@pytest.mark.parametrize('resize_mode', ['squash', 'shortest'])
def test_as_open_clip(resize_mode, interpolation, tmp_path):
    write_open_clip(tmp_path, SIGLIP2)
    config = json.loads((file := tmp_path / 'open_clip_config.json').read_text())
    config['preprocess_cfg'].update(resize_mode=resize_mode, interpolation=interpolation)
    file.write_text(json.dumps(config))
    theirs = open_clip.image_transform(SIZE, is_train=False, **config['preprocess_cfg'])
    ours = pixels_of(tmp_path, crop=resize_mode == 'shortest')
    torch.testing.assert_close(ours, theirs(Image.fromarray(PICTURE)))


@pytest.mark.parametrize('resample', [2, 3])
def test_as_transformers(resample, saved_siglip, tmp_path):
    from transformers import SiglipImageProcessor

    folder = shutil.copytree(saved_siglip[0], tmp_path / 'siglip')
    processor = SiglipImageProcessor(size=dict(height=SIZE, width=SIZE), resample=resample)
    processor.save_pretrained(folder)
    theirs = processor(Image.fromarray(PICTURE), return_tensors='pt').pixel_values[0]
    # It may resize with torchvision, which rounds otherwise than Pillow.
    torch.testing.assert_close(pixels_of(folder), theirs, rtol=0, atol=1.1 / 127.5)
