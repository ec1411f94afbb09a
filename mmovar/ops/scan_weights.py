"""The weights of one direction of Mamba's scan."""

from typing import NamedTuple

from torch import Tensor


class ScanWeights(NamedTuple):
    """Weights for E channels, S states, a convolution of width K and a step of rank R.

    Attributes:
        conv: ``[E, K]``, the causal depthwise convolution. The last tap is the current step's.
        conv_bias: ``[E]``.
        select: ``[R + 2S, E]``, which maps a step's input to its low-rank Δ, its B and its C.
        step: ``[E, R]``, which lifts Δ to the channels.
        step_bias: ``[E]``.
        decay: ``[E, S]``, Mamba's A. Negative.
        skip: ``[E]``, Mamba's D.
    """

    conv: Tensor
    conv_bias: Tensor
    select: Tensor
    step: Tensor
    step_bias: Tensor
    decay: Tensor
    skip: Tensor
