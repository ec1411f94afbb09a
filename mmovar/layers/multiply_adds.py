"""Count an aggregator's arithmetic without running it."""

import math

from torch import nn

from mmovar.layers.base_aggregator import BaseAggregator
from mmovar.layers.motion_modulation import MotionModulation
from mmovar.layers.selective_ssm import SelectiveSSM
from mmovar.layers.temporal_transformer import TemporalTransformer
from mmovar.layers.window_attention import WindowAttention


def count_multiply_adds(
    aggregator: BaseAggregator, classes: int, frames: int, grid: tuple[int, int]
) -> int:
    """Count the multiply-adds of a forward pass on one clip.

    Matrix products, convolutions and the scan count; norms and activations don't. Swin's windows
    count whole, padding included. For a ``FeatureAggregator``, give one class.
    """
    patches = math.prod(grid)

    def per_frame(module: nn.Module) -> int:
        """The cost of a module, less its children's."""
        if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d):
            return patches * module.weight.numel()
        if isinstance(module, SelectiveSSM):
            # For each state: ΔA, the decay, B and C. For each channel: Δu, the skip and the gate.
            return patches * (4 * module.A_log.numel() + 3 * module.D.numel())
        if isinstance(module, TemporalTransformer):
            return patches * 2 * frames * aggregator.channels
        if isinstance(module, WindowAttention):
            sides = [min(side, module.window) for side in grid]
            padded = math.prod(
                math.ceil(n / side) * side for n, side in zip(grid, sides, strict=True)
            )
            attention = padded * 2 * math.prod(sides) * aggregator.channels
            return attention + (padded - patches) * module.qkv.weight.numel()
        return 0

    def total(module: nn.Module, repeats: int) -> int:
        if isinstance(module, MotionModulation):
            repeats = frames  # All classes share the gains.
        return repeats * per_frame(module) + sum(total(c, repeats) for c in module.children())

    return total(aggregator, classes * frames)
