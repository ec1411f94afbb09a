"""Decode, train, test and predict with the installed wheel and no decord, in this folder."""

import json
from contextlib import redirect_stdout
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

import numpy as np
import open_clip
import torch
from safetensors.torch import save_file

import mmovar
from mmovar.cli import main
from mmovar.video import write_video

COLOURS = dict(red=(220, 30, 30), green=(30, 220, 30), blue=(30, 30, 220))
TEXT = dict(context_length=16, width=32, heads=2, layers=1)
# One tower is open_clip's own, and one is timm's, as SigLIP's and PE-Core's are.
TOWERS = dict(
    own=dict(image_size=32, patch_size=8, width=32, head_width=16, layers=2),
    timm=dict(image_size=160, timm_model_name='test_vit3', timm_pool='map', timm_proj='linear'),
)


def run(command):
    with redirect_stdout(StringIO()) as printed:
        status = main(command.split())
    assert status == 0, f'mmovar {command}\n{printed.getvalue()}'
    return printed.getvalue()


def write_inputs():
    random = np.random.default_rng(0)
    for part, videos in dict(train=8, base=2).items():
        for name, colour in COLOURS.items():
            Path('shapes', part, name).mkdir(parents=True)
            for number in range(videos):
                frames = np.uint8(colour + random.integers(-30, 30, (8, 48, 64, 3)))
                write_video(Path('shapes', part, name, f'{number}.mp4'), frames, 10)
    Path('shapes/novel/noise').mkdir(parents=True)
    write_video(
        'shapes/novel/noise/0.mp4', random.integers(256, size=(8, 48, 64, 3), dtype='u1'), 10
    )
    torch.manual_seed(0)
    for name, tower in TOWERS.items():
        settings = dict(embed_dim=32, vision_cfg=tower, text_cfg=TEXT)
        Path(name).mkdir()
        save_file(open_clip.CLIP(**settings).state_dict(), f'{name}/open_clip_model.safetensors')
        Path(name, 'open_clip_config.json').write_text(json.dumps(dict(model_cfg=settings)))


def train_test_and_predict(method, tower):
    folder = f'{method}_{tower}'
    options = (
        f'--work-dir {folder} --cfg-options data_root=. model.clip.weights={tower} '
        'log_level=ERROR train_dataloader.num_workers=1 num_frames=2 '
        f'image_size={TOWERS[tower]["image_size"]}'
    )
    run(f'train {method}/demo {options} train_cfg.max_epochs=9')
    run(f'train {method}/demo --resume {options} train_cfg.max_epochs=10')
    run(f'test {method}/demo {folder} {options}')
    predictor = mmovar.Predictor(f'{folder}/epoch_10.pth')
    for name in COLOURS:
        best = predictor.predict(f'shapes/base/{name}/0.mp4', list(COLOURS)).label
        assert best == name, f'{folder} takes {name} for {best}'
    run(f'predict shapes/base/red/0.mp4 --model {tower} --labels red green')
    print(f'{method} learnt three colours with the {tower} tower.')


if __name__ == '__main__':
    assert find_spec('decord') is None
    print(run('doctor --all-methods'))
    write_inputs()
    train_test_and_predict('simva', 'own')
    train_test_and_predict('vifi_clip', 'timm')
