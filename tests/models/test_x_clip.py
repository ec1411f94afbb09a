"""X-CLIP against transformers' ``XCLIPModel``."""

import json

import open_clip
import pytest
import torch
import transformers

from mmovar import Predictor
from mmovar.checkpoints.files import read_checkpoint
from mmovar.cli import main
from tests.runs import train_demo
from tests.tiny import FRAMES, SIZE, VOCABULARY, perturb


@pytest.fixture(scope='module')
def released(tmp_path_factory):
    torch.manual_seed(0)
    tower = dict(num_hidden_layers=2, num_attention_heads=2)
    vision = dict(hidden_size=16, intermediate_size=64, image_size=SIZE, patch_size=4)
    fusion = dict(mit_hidden_size=8, mit_intermediate_size=32, mit_num_attention_heads=2)
    config = transformers.XCLIPConfig(
        text_config=dict(tower, hidden_size=8, intermediate_size=32),
        vision_config=dict(tower, **vision, **fusion, num_frames=FRAMES),
        projection_dim=8,
        prompt_num_attention_heads=2,
    )
    model, folder = perturb(transformers.XCLIPModel(config)).eval(), tmp_path_factory.mktemp('x')
    model.save_pretrained(folder)
    return model, folder


@torch.no_grad()
def test_logits_agree_and_the_text_tower_runs_once(released):
    theirs, folder = released
    ours, clips = Predictor(folder).recognizer, torch.randn(3, 3, FRAMES, SIZE, SIZE)
    expected = theirs(open_clip.tokenize(VOCABULARY.names), clips.transpose(1, 2)).logits_per_video
    runs = []
    ours.text_encoder.tower.ln_final.register_forward_hook(lambda *_: runs.append(1))
    logits = [
        ours.score(ours.encode(clip[None, None], ours.request), ours.text_encoder(VOCABULARY))
        for clip in clips
    ]
    torch.testing.assert_close(torch.cat(logits), expected, atol=1e-4, rtol=1e-4)
    assert len(runs) == 1


def test_it_is_fine_tuned_with_start_from_and_tested_as_a_checkpoint(released, demo_data, tmp_path):
    _, folder = released
    still = dict(optim_wrapper__optimizer__lr=0, optim_wrapper__paramwise_cfg__new_lr=0)
    train_demo(demo_data, tmp_path, 'x_clip', start_from=str(folder), **still)
    torch.testing.assert_close(
        read_checkpoint(tmp_path / 'epoch_1.pth').weights,
        Predictor(folder).recognizer.state_dict(),
    )
    assert main(['test', str(tmp_path / 'demo.py'), str(folder)]) == 0
    assert json.loads((tmp_path / 'results.json').read_text())['checkpoints'] == [str(folder)]
