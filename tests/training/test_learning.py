"""Training makes a model better on videos that it hasn't seen."""

import numpy as np

from mmovar.training.testing import run_test
from mmovar.training.training import train
from mmovar.video import write_video
from tests.runs import demo_config

COLOURS = dict(red=(1, 0.2, 0.2), blue=(0.2, 0.2, 1), green=(0.2, 1, 0.2))


def write_fades(folder, colours, videos, random):
    """Each film is also given backwards, as another class."""
    for colour in colours:
        for number in range(videos):
            light = np.linspace(random.uniform(20, 60), random.uniform(180, 220), 8)
            noise = random.uniform(0, 30, (24, 32, 3))
            frames = np.uint8(light[:, None, None, None] * COLOURS[colour] + noise)
            for way, step in dict(brightening=1, darkening=-1).items():
                (folder / f'{colour} {way}').mkdir(parents=True, exist_ok=True)
                write_video(folder / f'{colour} {way}/{number}.mp4', frames[::step], 10)


def test_simva_learns_colours_and_the_order_of_frames(tmp_path):
    random = np.random.default_rng(0)
    write_fades(tmp_path / 'shapes/train', ['red', 'blue'], 4, random)
    write_fades(tmp_path / 'shapes/base', ['red', 'blue'], 5, random)
    write_fades(tmp_path / 'shapes/novel', ['green'], 1, random)

    def accuracy(name, **options):
        # This CLIP is random, so its attention, and with it the spread of its shares, is noise.
        options.update(model__neck__sampler=None, model__backbone__patches='tokens')
        folder = tmp_path / name
        train(demo_config(tmp_path, folder, **options))
        return run_test(demo_config(tmp_path, folder, **options), [folder])['shapes/base']

    assert accuracy('one epoch') <= 50
    longer = dict(train_cfg__max_epochs=20, optim_wrapper__paramwise_cfg__new_lr=1e-2)
    assert accuracy('trained', **longer) >= 90
