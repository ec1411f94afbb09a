"""A whole Swin block in Triton, with no gradient. Products take float16, and sum in fp32."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def _linear(x: tensor, weight: tensor, rows: tensor, columns: tensor, WIDTH: constexpr) -> tensor:
    """Apply those rows and columns of a weight ``[outputs, WIDTH]``."""
    return tl.dot(x.to(tl.float16), tl.load(weight + rows[None, :] * WIDTH + columns[:, None]))


@triton.jit
def _row(values: tensor, places: tensor) -> tensor:
    return tl.load(values + places).to(tl.float32)[None, :]


@triton.jit
def _layer_norm(x: tensor, weight: tensor, bias: tensor, eps: float, C: constexpr) -> tensor:
    c, centred = tl.arange(0, C), x - tl.sum(x, 1)[:, None] / C
    unit = centred * tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / C + eps)
    return unit * _row(weight, c) + _row(bias, c)


@triton.jit
def swin_block(
    x: tensor,
    out: tensor,
    patches: tensor,
    mask: tensor,
    norm1: tensor,
    norm1_bias: tensor,
    qkv: tensor,
    qkv_bias: tensor,
    proj: tensor,
    proj_bias: tensor,
    norm2: tensor,
    norm2_bias: tensor,
    fc1: tensor,
    fc1_bias: tensor,
    fc2: tensor,
    fc2_bias: tensor,
    places: int,
    eps: float,
    C: constexpr,
    HEADS: constexpr,
    HIDDEN: constexpr,
    A: constexpr,
) -> None:
    """Take one window of one frame through the block.

    ``patches`` is ``[windows, A]``, with ``places`` for padding, and ``mask`` is
    ``[windows, HEADS, A, A]``.
    """
    frame, window = tl.program_id(0).to(tl.int64), tl.program_id(1)
    a, c = tl.arange(0, A), tl.arange(0, C)
    patch = tl.load(patches + window * A + a)[:, None]
    at, real = (frame * places + patch) * C + c[None, :], patch < places
    z = tl.load(x + at, real, other=0.0)
    normed = tl.where(real, _layer_norm(z, norm1, norm1_bias, eps, C), 0.0).to(tl.float16)
    z += _row(proj_bias, c)
    for head in range(HEADS):
        d = head * (C // HEADS) + tl.arange(0, C // HEADS)
        q = (_linear(normed, qkv, d, c, C) + _row(qkv_bias, d)) * (C // HEADS) ** -0.5
        k = _linear(normed, qkv, C + d, c, C) + _row(qkv_bias, C + d)
        v = _linear(normed, qkv, 2 * C + d, c, C) + _row(qkv_bias, 2 * C + d)
        scores = tl.dot(q.to(tl.float16), tl.trans(k.to(tl.float16)))
        scores += tl.load(mask + ((window * HEADS + head) * A + a[:, None]) * A + a[None, :])
        shares = tl.exp(scores - tl.max(scores, 1)[:, None])
        mixed = tl.dot(shares.to(tl.float16), v.to(tl.float16)) * (1 / tl.sum(shares, 1))[:, None]
        z += _linear(mixed, proj, c, d, C)
    normed = _layer_norm(z, norm2, norm2_bias, eps, C).to(tl.float16)
    z += _row(fc2_bias, c)
    for start in range(0, HIDDEN, C):
        hidden = _linear(normed, fc1, start + c, c, C) + _row(fc1_bias, start + c)
        z += _linear(0.5 * hidden * (1 + tl.erf(hidden * 0.5**0.5)), fc2, c, start + c, HIDDEN)
    tl.store(out + at, z, real)
