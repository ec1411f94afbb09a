import numpy as np
import pytest
import torch
from PIL import Image

import mmovar
from mmovar.models.heads import CosineHead
from mmovar.tasks.explain.files import write_explanation
from mmovar.tasks.explain.maps import Explanation
from mmovar.video import count_frames, read_frames
from tests.predicting import LABELS, command, predictor_of
from tests.tiny import small_checkpoint


def test_the_shares_of_a_model_without_a_neck_add_up_to_the_labels_leads(clip, tmp_path):
    predictor = predictor_of(small_checkpoint('vifi_clip/k400_zs', tmp_path / 'plain.pth'))
    seen = predictor.explain(clip, LABELS, top_k=3)
    assert seen.shares.shape == (3, 4, 4, 4)
    assert seen.volume is seen.motion is None
    leads = torch.from_numpy(seen.shares).mean(dim=(1, 2, 3))
    assert leads.softmax(0).tolist() == pytest.approx([s for _, s in seen.ranking], abs=1e-5)


def test_a_single_label_has_a_map_and_its_independent_score(simva, clip):
    seen = predictor_of(simva).explain(clip, ['jump'])
    assert seen.shares.std() > 0
    own = mmovar.Predictor(simva).predict(clip, ['jump']).independent
    assert dict(seen.ranking) == pytest.approx(own)


def test_the_maps_are_those_behind_the_prediction(simva, clip):
    predictor = predictor_of(simva)
    seen = predictor.explain(clip, LABELS, top_k=3)
    assert seen.ranking == mmovar.Predictor(simva).predict(clip, LABELS).ranking
    video = predictor.encode([predictor.preprocessor.read(clip)])
    text = predictor.embed([label for label, _ in seen.ranking])
    pooled = torch.from_numpy(seen.volume).mean(dim=(1, 2, 3)) + CosineHead()(video, text)[0]
    assert pooled.softmax(0).tolist() == pytest.approx([s for _, s in seen.ranking], abs=1e-6)

    cosines = torch.cosine_similarity(video.patches[0], text.embeddings[1], dim=-1)
    np.testing.assert_allclose(seen.similarity[1], cosines, atol=1e-5)
    assert [frame.any() for frame in seen.motion] == [True, True, True, False]


def test_a_peak_is_drawn_at_its_place_and_time(tmp_path):
    flat, peaked = np.zeros((2, 1, 2, 4, 4), np.float32)
    peaked[0, 1, 0, 3] = 1
    frames = np.zeros((2, 16, 16, 3), np.uint8)
    write_explanation(Explanation((('a', 1),), frames, 1, None, flat, peaked), tmp_path / 'a.mp4')
    before, after = read_frames(tmp_path / 'a.mp4', [0, 1]).astype(int).sum(axis=-1)
    rows, columns = np.nonzero(after - before > 300)
    # The top right of the bottom right panel.
    assert 0.5 < rows.mean() / after.shape[0] < 0.67
    assert columns.mean() / after.shape[1] > 0.87


def test_the_command_writes_a_picture_and_a_video(simva, clip, tmp_path, capsys):
    picture, video = tmp_path / 'a.png', tmp_path / 'a.mp4'
    flags = ['--checkpoint', simva, '--labels', '$\\nonsense$', 'run', '--top-k', 2]
    status, out, _ = command(capsys, 'explain', clip, *flags, '-o', picture, video)
    assert status == 0
    assert '$\\nonsense$' in out
    assert Image.open(picture).height > Image.open(picture).width
    assert count_frames(video) == 4

    before = clip.read_bytes()
    assert 'exists' in command(capsys, 'explain', clip, *flags, '-o', clip)[2]
    assert clip.read_bytes() == before


def test_other_models_have_nothing_to_draw(mlkd, clip, tmp_path, capsys):
    flags = ['--checkpoint', mlkd, '--labels', *LABELS, '-o', tmp_path / 'a.png']
    status, _, err = command(capsys, 'explain', clip, *flags)
    assert status == 1
    assert 'Give a model such as clip or siglip' in err
