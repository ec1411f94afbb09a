"""Trace a module to ONNX, quietly."""

import logging
import textwrap
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from mmovar.errors import WeightsError

_LONGEST_CAUSE = 120


def trace(module: nn.Module, example: tuple[Tensor, ...], **options: Any) -> torch.onnx.ONNXProgram:
    """Return the module's graph, or raise ``WeightsError``. The options are the exporter's."""
    from onnxscript.optimizer import remove_unused_nodes

    # The exporter reports on PyTorch's internals, about which a user can do nothing.
    for library in ('torch.onnx', 'onnx_ir'):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter('ignore')
        try:
            program = torch.onnx.export(
                module,
                example,
                dynamo=True,
                optimize=False,  # It is slow, and runtimes fold constants when they load.
                verbose=False,
                **options,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = textwrap.shorten(str(error.__cause__ or error), _LONGEST_CAUSE)
            raise WeightsError(f"PyTorch can't export this model to ONNX ({cause}).") from error
    assert program is not None
    remove_unused_nodes(program.model)
    # Each node carries a stack trace, with the exporting machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program
