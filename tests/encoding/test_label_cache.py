import pytest
import torch

from mmovar.store import cache as store
from tests.predicting import LABELS, predictor_of
from tests.tiny import small_checkpoint

LONG = 'walk slowly along a narrow wall in the rain'


def embedded(checkpoint, labels, fast=True):
    """Return the embeddings, and how many prompts each call of the tower took."""
    predictor, counts = predictor_of(checkpoint, fast), []
    predictor.recognizer.text_encoder.tower.token_embedding.register_forward_hook(
        lambda module, inputs, output: counts.append(len(output))
    )
    return predictor.embed(labels, prompt='a video of {name}.').embeddings, counts


@pytest.mark.parametrize('method', ['vifi_clip', 'a5'])
def test_only_new_prompts_are_encoded_whatever_stands_beside_them(method, tmp_path, empty_store):
    checkpoint = small_checkpoint(f'{method}/k400_zs', tmp_path / 'model.pth')
    more = [LONG, *reversed(LABELS)]
    for labels, after_the_probe in ((LABELS, [3]), (LABELS, []), (more, [1]), (more, [])):
        embeddings, counts = embedded(checkpoint, labels)
        assert counts[1:] == after_the_probe
        torch.testing.assert_close(embeddings, embedded(checkpoint, labels, fast=False)[0])
    assert [(each.title, each.entries) for each in store.usage()] == [('model.pth: prompts', 4)]


def test_another_encoder_and_a_damaged_file_are_encoded_again(vifi, tmp_path, empty_store):
    first, _ = embedded(vifi, LABELS)
    damaged = next(file for file in empty_store.glob('*/*/*') if len(file.name) == 32)
    damaged.write_bytes(damaged.read_bytes()[:-9])
    again, counts = embedded(vifi, LABELS)
    assert counts[1:] == [1]
    torch.testing.assert_close(again, first)
    content = torch.load(vifi, weights_only=True)
    # The probe doesn't reach the last place, so only the weights' digest tells these apart.
    content['state_dict']['text_encoder.tower.positional_embedding'][-1] += 1
    torch.save(content, tmp_path / 'other.pth')
    assert embedded(tmp_path / 'other.pth', LABELS)[1][1:] == [3]


def test_without_a_store_the_labels_are_encoded(vifi, monkeypatch):
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(vifi / 'store'))
    with pytest.warns(UserWarning, match='without storing'):
        embeddings, _ = embedded(vifi, LABELS)
    assert torch.equal(embeddings, embedded(vifi, LABELS, fast=False)[0])
