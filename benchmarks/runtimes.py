"""SigLIP's image tower on each runtime that is installed, on one thread.

    python -m benchmarks.runtimes JHMDB/train

OpenVINO needs `pip install openvino nncf`, and torchao `pip install torchao`.
"""

import argparse
import copy
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from benchmarks.plain_script import PlainModel
from mmovar.encoding.runtimes import int8
from mmovar.encoding.runtimes.session import Session
from mmovar.encoding.runtimes.tracing import trace

Encode = Callable[[Tensor], Tensor]
CALIBRATION_FRAMES = 16


class Tower(nn.Module):
    def __init__(self, plain: PlainModel) -> None:
        super().__init__()
        self.vision = plain.model.vision_model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.vision(pixels).pooler_output


def frame_by_frame(encode: Callable) -> Encode:
    return lambda pixels: torch.cat([torch.as_tensor(encode(each)[0]) for each in pixels.split(1)])


def in_bfloat16(tower: Tower, examples: Tensor) -> Encode:
    halved = copy.deepcopy(tower).bfloat16()
    return lambda pixels: halved(pixels.bfloat16()).float()


def onnx_runtime(tower: Tower, examples: Tensor, rounded: bool = False) -> Encode:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with TemporaryDirectory() as folder:
        path = Path(folder, 'tower.onnx')
        program = trace(tower, (examples[:1],), input_names=['pixels'])
        program.optimize()
        for node in program.model.graph:  # The quantizer infers shapes anew, and trips on these.
            for output in set(node.outputs) - set(program.model.graph.outputs):
                output.shape = output.type = None
        for weight in program.model.graph.initializers.values():
            weight.shape = weight.type = None
        program.save(path)
        if rounded:
            settings = dict(per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
            quantize_dynamic(path, path, ['MatMul'], **settings)
        session = onnxruntime.InferenceSession(path, options)
    return frame_by_frame(lambda frame: session.run(None, dict(pixels=frame.numpy())))


def open_vino(tower: Tower, examples: Tensor, rounded: bool = False) -> Encode:
    import nncf
    import openvino

    model = openvino.convert_model(tower, example_input=examples[:1], input=examples[:1].shape)
    if rounded:
        frames = nncf.Dataset(list(examples[:, None].numpy()))
        model = nncf.quantize(
            model, frames, subset_size=len(examples), model_type=nncf.ModelType.TRANSFORMER
        )
    compiled = openvino.compile_model(model, 'CPU', dict(INFERENCE_NUM_THREADS=1))
    return frame_by_frame(lambda frame: compiled(frame.numpy()))


def torch_ao(tower: Tower, examples: Tensor) -> Encode:
    from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

    rounded = copy.deepcopy(tower)
    quantize_(rounded.vision.encoder, Int8DynamicActivationInt8WeightConfig())
    return rounded


def ours(tower: Tower, examples: Tensor) -> Encode:
    session = Session(int8.build(tower, examples[:1]), torch.get_num_threads())
    return frame_by_frame(lambda frame: session(frame.numpy()))


RUNTIMES: dict[str, tuple[str, Callable[[Tower, Tensor], Encode]]] = {
    'torch': ('torch', lambda tower, _: tower),
    'torch-bf16': ('torch', in_bfloat16),
    'onnxruntime': ('onnxruntime', onnx_runtime),
    'onnxruntime-int8': ('onnxruntime', partial(onnx_runtime, rounded=True)),
    'mmovar-int8': ('onnxruntime', ours),
    'openvino': ('nncf', open_vino),
    'openvino-int8': ('nncf', partial(open_vino, rounded=True)),
    'torchao-int8': ('torchao', torch_ao),
}


def sample_frames(plain: PlainModel, folder: Path, count: int) -> Tensor:
    clips = sorted(folder.glob('*/*'))
    shuffled = torch.randperm(len(clips), generator=torch.Generator().manual_seed(0))
    chosen = shuffled.repeat(count)[:count]
    return torch.stack([plain.pixels(str(clips[index]))[0] for index in chosen])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('clips', type=Path, help='a folder of class folders')
    parser.add_argument('--frames', type=int, default=4, help='each from another clip')
    flags = parser.parse_args()
    torch.set_num_threads(1)
    plain = PlainModel([each.name.replace('_', ' ') for each in flags.clips.glob('*/')])
    frames = sample_frames(plain, flags.clips, CALIBRATION_FRAMES + flags.frames)
    examples, timed = frames[:CALIBRATION_FRAMES], frames[CALIBRATION_FRAMES:]
    tower = Tower(plain).eval()
    exact = None
    print('| Runtime | Seconds a frame | Cosine with the first | Its best label (%) |')
    for name, (package, build) in RUNTIMES.items():
        if find_spec(package):
            encode = build(tower, examples)
            encode(timed[:1])
            start = time.process_time()
            embeddings = torch.cat(list(map(encode, timed.split(4))))
            seconds = (time.process_time() - start) / len(timed)
            exact = embeddings if exact is None else exact
            best, own = ((each @ plain.text.T).argmax(dim=1) for each in (exact, embeddings))
            same = 100 * (best == own).float().mean()
            cosine = torch.cosine_similarity(embeddings, exact).mean()
            print(f'| {name} | {seconds:.3f} | {cosine:.4f} | {same:.0f} |', flush=True)


if __name__ == '__main__':
    main()
