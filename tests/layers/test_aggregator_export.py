import pytest
import torch

from mmovar.layers import VolumeAggregator


@pytest.mark.filterwarnings('ignore')
def test_onnx_takes_any_number_of_classes(tmp_path):
    onnxruntime = pytest.importorskip('onnxruntime')
    pytest.importorskip('onnxscript')
    torch.manual_seed(0)
    model = VolumeAggregator(6, 8, depth=1, window=2, heads=2, chunk_size=2).eval()
    patches = torch.randn(1, 2, 3, 4, 6)
    torch.onnx.export(
        model,
        (torch.randn(1, 3, 2, 3, 4), patches),
        tmp_path / 'model.onnx',
        dynamo=True,
        dynamic_shapes=({1: torch.export.Dim('classes')}, None),
        verbose=False,
    )
    session = onnxruntime.InferenceSession(tmp_path / 'model.onnx')
    for classes in (1, 5):
        similarity = torch.randn(1, classes, 2, 3, 4)
        (scores,) = session.run(None, dict(similarity=similarity.numpy(), patches=patches.numpy()))
        torch.testing.assert_close(torch.from_numpy(scores), model(similarity, patches))
