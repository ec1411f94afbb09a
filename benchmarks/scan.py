"""Time one Mamba block on a volume's many short sequences: each back end, and other libraries.

Run it as `python -m benchmarks.scan`. Other libraries' blocks don't expose their scan, so every row
includes the two projections, and the first row shows what those cost alone.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.measuring import best_seconds, common_flags, installed_mixers, print_table
from benchmarks.reference import build_mixer
from mmovar.layers.mamba_mixer import MambaMixer
from mmovar.ops import available_backends, pick_backend


def time_block(
    block: Callable[[Tensor], Tensor], tokens: Tensor, flags: argparse.Namespace
) -> list[float]:
    """Seconds for the forward pass, and for both passes."""
    tokens = tokens.detach().requires_grad_()
    grad = torch.randn_like(tokens)

    def train() -> None:
        block(tokens).backward(grad)

    train()
    forward = torch.no_grad()(partial(block, tokens))
    return [best_seconds(work, flags, flags.seconds) for work in (forward, train)]


def main() -> None:
    parser = common_flags(__doc__)
    parser.add_argument('--classes', type=int, default=1, help='M; give 100 on a GPU')
    parser.add_argument('--seconds', type=float, default=1, help='repeat each figure for this long')
    flags = parser.parse_args()
    torch.set_num_threads(flags.threads)
    torch.manual_seed(0)

    ours = MambaMixer(flags.channels).to(flags.device)
    shape = (flags.classes, flags.frames, flags.grid**2, flags.channels)
    volume = torch.randn(shape, device=flags.device)

    def projections(tokens: Tensor) -> Tensor:
        return ours.out_proj(ours.in_proj(tokens).chunk(2, dim=-1)[0])

    times = {'projections alone': time_block(projections, volume, flags)}
    for name in available_backends(flags.device):
        times[f'mmovar, {name}'] = time_block(partial(ours, backend=name), volume, flags)
    sequences = volume.transpose(1, 2).flatten(0, 1).contiguous()
    for name in installed_mixers(flags.device):
        times[name] = time_block(
            build_mixer(name, flags.channels).to(flags.device), sequences, flags
        )

    chosen = times[f'mmovar, {pick_backend(flags.device)}']
    rows = [
        (
            name,
            *(f'{1000 * seconds:.1f}' for seconds in pair),
            *(f'{seconds / unit:.2f}' for seconds, unit in zip(pair, chosen, strict=True)),
        )
        for name, pair in times.items()
    ]
    header = ['Forward ms', 'Train ms', 'Forward × default', 'Train × default']
    print_table(flags, [f'{len(sequences)} sequences', *header], rows)


if __name__ == '__main__':
    main()
