"""What the volume's and the features' aggregators share: the layers, and the work in chunks."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.layers.aggregation_layer import TEMPORAL_BLOCKS, AggregationLayer
from mmovar.layers.motion_modulation import MotionModulation
from mmovar.layers.recomputation import recomputed
from mmovar.layers.whole_blocks import runs_whole
from mmovar.ops import pick_backend

# Tokens times channels in a chunk. A CPU wants a share for each thread that stays in its cache, and
# a GPU enough work to hide the cost of launching kernels.
CPU_CHUNK_VALUES = 2**18
MOST_SHARES = 6
GPU_CHUNK_VALUES = 2**23
# Kernels for whole blocks cut their own tiles, so a larger share only spreads the cost of Python.
WHOLE_BLOCK_CHUNK_VALUES = 2**20


class BaseAggregator(nn.Module):
    """A stack of aggregation layers between an embedding and a read-out.

    Args:
        embed_dim: D, the width of CLIP's patch embeddings.
        channels: C, the width of the stack.
        depth: The number of layers. With 0, only the embedding and the read-out are left.
        window: The side of Swin's windows.
        heads: The number of attention heads.
        spatial: Whether each layer has its two Swin blocks.
        motion: Whether each layer has motion modulation.
        temporal: ``'mamba'``, ``'transformer'``, ``'videomamba'`` or None.
        chunk_size: The most volumes to work on at once, a volume being one class of one clip.
            None picks a size for the device. 0 takes all at once in plain PyTorch, as every
            export does. Volumes never interact, so the size changes only time and memory.
        recompute: Whether to compute each chunk again in the backward pass, in place of keeping
            its activations.
        backend: The kernels to use. None leaves it to :func:`mmovar.ops.pick_backend`.
    """

    def __init__(
        self,
        embed_dim: int = 512,
        channels: int = 64,
        depth: int = 2,
        window: int = 7,
        heads: int = 4,
        spatial: bool = True,
        motion: bool = True,
        temporal: str | None = 'mamba',
        chunk_size: int | None = None,
        recompute: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__()
        place = type(self).__name__
        for name, value, least in (
            ('embed_dim', embed_dim, 1),
            ('channels', channels, 1),
            ('depth', depth, 0),
            ('window', window, 1),
            ('heads', heads, 1),
            ('chunk_size', 0 if chunk_size is None else chunk_size, 0),
        ):
            if not isinstance(value, int) or value < least:
                raise InputError(f'{place}: {name} is {value!r}. Give an integer from {least} up.')
        if temporal is not None and temporal not in TEMPORAL_BLOCKS:
            raise InputError(
                f'{place}: temporal={temporal!r} is unknown. '
                f'Choose {", ".join(map(repr, TEMPORAL_BLOCKS))} or None.'
            )
        if channels % heads and (spatial or temporal == 'transformer'):
            raise InputError(
                f"{place}: {channels} channels can't be shared among {heads} heads. "
                'Make channels a multiple of heads.'
            )
        self.embed_dim, self.channels = embed_dim, channels
        self.chunk_size, self.recompute, self.backend = chunk_size, recompute, backend
        self.layers = nn.ModuleList(
            AggregationLayer(embed_dim, channels, window, heads, spatial, motion, temporal)
            for _ in range(depth)
        )
        self.embed, self.head = self._build_ends()

    def motion_gains(self, patches: Tensor) -> Tensor:
        """Map patches ``[B, T, H, W, D]`` to each layer's gains, ``[depth, B, T, H, W, C]``.

        Without motion modulation they are all 1.
        """
        self._check_patches(patches)
        gains = self._gains(patches)
        if gains:
            return torch.stack(gains)
        return patches.new_ones(len(self.layers), *patches.shape[:-1], self.channels)

    def _build_ends(self) -> tuple[nn.Module, nn.Module]:
        """Return the embedding and the read-out."""
        raise NotImplementedError

    def _check_patches(self, patches: Tensor) -> None:
        if patches.ndim != 5 or patches.shape[-1] != self.embed_dim:
            raise InputError(
                f'{type(self).__name__}: patches have the shape {list(patches.shape)}, not '
                f"[B, T, H, W, {self.embed_dim}]. Set embed_dim to the image encoder's width."
            )

    def _gains(self, patches: Tensor) -> list[Tensor]:
        return [part(patches) for part in self.modules() if isinstance(part, MotionModulation)]

    def _embed(self, inputs: Tensor, backend: str) -> Tensor:
        return self.embed(inputs)

    def _aggregate(self, inputs: Tensor, patches: Tensor) -> Tensor:
        """Take ``[B, M, T, H, W, ...]`` through the embedding, the layers and the read-out."""
        gains = self._gains(patches)
        dtype = next(self.head.parameters()).dtype

        def run(backend: str, chunk: Tensor, *chunk_gains: Tensor) -> Tensor:
            # Under autocast the residual stream keeps the weights' precision.
            z = self._embed(chunk.to(dtype), backend).to(dtype)
            for index, layer in enumerate(self.layers):
                z = layer(z, chunk_gains[index] if chunk_gains else None, backend)
            return self.head(z).to(dtype)

        if self.chunk_size == 0 or _exporting():
            return run('torch', inputs, *gains)

        backend = pick_backend(inputs.device, self.backend)
        weights = list(self.parameters())

        def run_chunk(*tensors: Tensor) -> Tensor:
            if self.recompute and torch.is_grad_enabled():
                return recomputed(partial(run, backend), tensors, weights)
            return run(backend, *tensors)

        size = self.chunk_size or self._pick_chunk_size(patches, runs_whole(self, inputs, backend))
        clips = max(1, size // inputs.shape[1])
        return torch.cat(
            [
                torch.cat([run_chunk(chunk, *group_gains) for chunk in group.split(size, 1)], 1)
                for group, *group_gains in zip(
                    *(tensor.split(clips) for tensor in (inputs, *gains)), strict=True
                )
            ]
        )

    def _pick_chunk_size(self, patches: Tensor, whole_blocks: bool) -> int:
        budget = GPU_CHUNK_VALUES
        if patches.device.type == 'cpu':
            # The compiler can't ask for the number of threads, and unrolls the loop over chunks.
            shares = MOST_SHARES if torch.compiler.is_compiling() else torch.get_num_threads()
            share = WHOLE_BLOCK_CHUNK_VALUES if whole_blocks else CPU_CHUNK_VALUES
            budget = share * min(shares, MOST_SHARES)
        return max(1, budget // (math.prod(patches.shape[1:4]) * self.channels))


def _exporting() -> bool:
    """A traced loop over chunks would fix the number of classes, and ONNX has no fused kernels."""
    return torch.compiler.is_exporting() or torch.jit.is_tracing()
