"""Run a module in ONNX Runtime, with its linear maps in 8-bit integers.

Each token is rounded on a scale of its own. A few tokens of a ViT are hundreds of times larger than
the rest, and a shared scale would leave the rest a handful of levels. No calibration is needed.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnxruntime
import torch
from torch import Tensor, nn

from mmovar.encoding.runtimes.tracing import trace
from mmovar.errors import WeightsError

RECIPE = f'int8 2, PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}'
"""What a built model depends on. Raise the number when a translation below changes."""

_TOKEN_LEVELS = 255.0
# Without VNNI, x86 adds two products in 16 bits, which weights up to 127 would overflow.
_WEIGHT_LEVELS = 63.0
_LEAST_SCALE = 1e-20
_ONLY_FATAL_LOGS = 4


def build(module: nn.Module, example: Tensor) -> bytes:
    """Return the module as an ONNX model for inputs of the example's shape."""
    import onnx

    translations = {torch.ops.aten.linear.default: _linear, torch.ops.aten.split.Tensor: _split}
    program = trace(module, (example,), opset_version=20, custom_translation_table=translations)
    with TemporaryDirectory() as folder:
        traced, folded = Path(folder, 'traced.onnx'), Path(folder, 'folded.onnx')
        program.save(traced, external_data=True)
        # Folding the constants rounds the weights. Higher levels would suit only this processor.
        options = _options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        _session_of(traced, options)
        return onnx.load(folded).SerializeToString()


class Session:
    """A built model, which maps one tensor to several, on as many threads as PyTorch has."""

    def __init__(self, model: bytes) -> None:
        self._session = _session_of(model, _options())
        self._input = self._session.get_inputs()[0].name

    def __call__(self, inputs: Tensor) -> list[Tensor]:
        outputs = self._session.run(None, {self._input: inputs.contiguous().numpy()})
        return [torch.from_numpy(output) for output in outputs]


def _session_of(
    model: Path | bytes, options: onnxruntime.SessionOptions
) -> onnxruntime.InferenceSession:
    try:
        return onnxruntime.InferenceSession(model, options, ['CPUExecutionProvider'])
    except Exception as error:  # Its errors have no common base.
        raise WeightsError(f"ONNX Runtime can't load this model ({error}).") from error


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_LOGS
    options.intra_op_num_threads = torch.get_num_threads()
    # Between runs the cores are for PyTorch and the decoders.
    options.add_session_config_entry('session.force_spinning_stop', '1')
    return options


def _split(inputs: Any, size: int, dim: int = 0) -> list[Any]:
    """The exporter's own makes a sequence, behind which packed weights would stay unfolded."""
    op = _operators()
    starts = range(0, inputs.shape[dim], size)
    return [op.Slice(inputs, [start], [start + size], [dim]) for start in starts]


def _operators() -> Any:
    """They take seconds to import, and their annotations don't allow for traced values."""
    from onnxscript import opset20

    return opset20


def _linear(inputs: Any, weight: Any, bias: Any = None) -> Any:
    """With ``token = step · (levels − zero)``, the product is taken on the levels alone."""
    from onnx import TensorProto

    op = _operators()
    largest = op.ReduceMax(op.Abs(weight), [1])
    weight_step = op.Max(op.Div(largest, _WEIGHT_LEVELS), _LEAST_SCALE)
    weight_levels = op.Transpose(op.Round(op.Div(weight, weight_step)))
    weight_step = op.Transpose(weight_step)
    sums = op.Mul(op.ReduceSum(weight_levels, [0]), weight_step)
    bias = op.Mul(sums, 0.0) if bias is None else op.Unsqueeze(bias, [0])

    tokens = op.Flatten(inputs, axis=-1)
    low, high = op.Min(op.ReduceMin(tokens, [1]), 0.0), op.Max(op.ReduceMax(tokens, [1]), 0.0)
    step = op.Max(op.Div(op.Sub(high, low), _TOKEN_LEVELS), _LEAST_SCALE)
    zero = op.Round(op.Div(op.Neg(low), step))
    zero_level = op.Cast(op.Squeeze(zero, [1]), to=TensorProto.UINT8)
    levels = op.QuantizeLinear(tokens, op.Squeeze(step, [1]), zero_level, axis=0)

    product = op.MatMulInteger(levels, op.Cast(weight_levels, to=TensorProto.INT8))
    scaled = op.Mul(op.Mul(op.Cast(product, to=TensorProto.FLOAT), weight_step), step)
    # One pass takes off the zeros' share and adds the bias.
    factors = op.Pad(op.Mul(op.Neg(zero), step), [0, 0, 0, 1], 1.0)
    outputs = op.Gemm(factors, op.Concat(sums, bias, axis=0), scaled)
    return op.Reshape(outputs, [*inputs.shape[:-1], -1])
