"""Launch the Triton kernel for a whole Swin block."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.cpu.swin_block import SwinWeights
from mmovar.ops.gpu import swin_kernel
from mmovar.ops.windows import plan_windows, window_mask

AREA = 64
LAUNCH = dict(num_warps=4, num_stages=1)


def runs_on(device: torch.device) -> bool:
    """Triton uses no tensor cores before Ampere."""
    return device.type == 'cuda' and torch.cuda.get_device_capability(device) >= (8, 0)


def fits(weights: SwinWeights, window: int) -> bool:
    """A window's tokens stay in registers, and tensor cores take no side below 16."""
    channels, heads = len(weights.norm1), weights.table.shape[1]
    is_whole = len(weights.fc1) % channels == 0
    return is_whole and channels in (32, 64) and channels // heads >= 16 and window**2 <= AREA


def swin_block(x: Tensor, weights: SwinWeights, window: int, shift: int, eps: float) -> Tensor:
    """Run a pre-norm Swin block on ``[N, H, W, C]``, with no gradient."""
    frames, height, width, channels = x.shape
    plan, (table, *others) = plan_windows((height, width), window, shift, x.device), weights
    spare, out = AREA - len(plan.patches), x.new_empty(x.shape)
    patches = F.pad(plan.patches.t(), (0, spare), value=height * width)
    mask = F.pad(F.pad(window_mask(plan, table), (0, spare), value=-torch.inf), (0, 0, 0, spare))
    matrices = (each.half() if each.ndim == 2 else each for each in others)
    tensors = (each.contiguous() for each in (x, out, patches, mask.half(), *matrices))
    sizes = dict(C=channels, HEADS=table.shape[1], HIDDEN=len(weights.fc1), A=AREA)
    with torch.cuda.device_of(x):
        kernel = swin_kernel.swin_block[frames, len(patches)]
        kernel(*tensors, height * width, eps, **sizes, **LAUNCH)
    return out
