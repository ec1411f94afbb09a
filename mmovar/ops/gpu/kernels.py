"""Triton kernels for Mamba's convolution and scan. They load any float type and work in fp32.

Tensors are ``[N, L, P, E]``, so a row's next step lies P rows on.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def _load(pointers: tensor, mask: tensor) -> tensor:
    return tl.load(pointers, mask, other=0.0).to(tl.float32)


@triton.jit
def _silu_slope(x: tensor) -> tensor:
    s = tl.sigmoid(x)
    return s * (1 + x * (1 - s))


@triton.jit
def _softplus(x: tensor) -> tensor:
    e = tl.exp(-tl.abs(x))
    # Steps start near 0.001, where 1 + e would lose half of e's digits.
    series = e * (1 - e * (0.5 - e * (1 / 3 - e * 0.25)))
    return tl.maximum(x, 0.0) + tl.where(e < 0.03, series, tl.log(1 + e))


@triton.jit
def conv(
    x: tensor,
    taps: tensor,
    bias: tensor,
    out: tensor,
    grad: tensor,
    sums: tensor,
    rows: int,
    length: int,
    places: int,
    E: constexpr,
    K: constexpr,
    BLOCK_ROWS: constexpr,
    BLOCK_E: constexpr,
    BACKWARD: constexpr,
) -> None:
    """Write ``SiLU(conv(x))``; or the gradient ahead of SiLU, and the weights' ``sums``."""
    block = tl.program_id(0).to(tl.int64)
    row = block * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    e = tl.program_id(1) * BLOCK_E + tl.arange(0, BLOCK_E)[None, :]
    t, at, live = row // places % length, row * E + e, (row < rows) & (e < E)
    total = tl.zeros((BLOCK_ROWS, BLOCK_E), tl.float32) + _load(bias + e, e < E)
    for lag in tl.static_range(K):
        earlier = _load(x + at - lag * places * E, live & (t >= lag))
        total += earlier * _load(taps + (K - 1 - lag) * E + e, e < E)
    if BACKWARD:
        inner = _load(grad + at, live) * _silu_slope(total)
        tl.store(out + at, inner, live)
        own = sums + block * (K + 1) * E + e
        tl.store(own + K * E, tl.sum(inner, 0)[None, :], e < E)
        for lag in tl.static_range(K):
            earlier = _load(x + at - lag * places * E, live & (t >= lag))
            tl.store(own + (K - 1 - lag) * E, tl.sum(inner * earlier, 0)[None, :], e < E)
    else:
        tl.store(out + at, total * tl.sigmoid(total), live)


@triton.jit
def conv_transposed(
    inner: tensor,
    taps: tensor,
    grad_x: tensor,
    rows: int,
    length: int,
    places: int,
    E: constexpr,
    K: constexpr,
    BLOCK_ROWS: constexpr,
    BLOCK_E: constexpr,
) -> None:
    """Take the gradient ahead of SiLU back through the convolution."""
    row = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    e = tl.program_id(1) * BLOCK_E + tl.arange(0, BLOCK_E)[None, :]
    t, at, live = row // places % length, row * E + e, (row < rows) & (e < E)
    total = tl.zeros((BLOCK_ROWS, BLOCK_E), tl.float32)
    for lag in tl.static_range(K):
        later = _load(inner + at + lag * places * E, live & (t + lag < length))
        total += later * _load(taps + (K - 1 - lag) * E + e, e < E)
    tl.store(grad_x + at, total, live)


@triton.jit
def _load_weights(
    weights: tensor, e: tensor, r: tensor, s: tensor, E: constexpr, R: constexpr, S: constexpr
) -> tuple[tensor, tensor, tensor, tensor]:
    """Unstack the step's weights ``[R, E]`` and bias ``[1, E]``, A ``[S, E]`` and D ``[1, E]``."""
    return (
        _load(weights + r * E + e, (r < R) & (e < E)),
        _load(weights + R * E + e, e < E),
        _load(weights + (R + 1 + s) * E + e, (s < S) & (e < E)),
        _load(weights + (R + 1 + S) * E + e, e < E),
    )


@triton.jit
def _load_selected(
    selected: tensor, row: tensor, r: tensor, s: tensor, R: constexpr, S: constexpr
) -> tuple[tensor, tensor, tensor]:
    """A step's low-rank Δ ``[R, 1]``, B ``[S, 1]`` and C ``[S, 1]``."""
    start = selected + row * (R + 2 * S)
    return _load(start + r, r < R), _load(start + R + s, s < S), _load(start + R + S + s, s < S)


@triton.jit
def scan_forward(
    inputs: tensor,
    gates: tensor,
    selected: tensor,
    weights: tensor,
    out: tensor,
    length: int,
    places: int,
    E: constexpr,
    R: constexpr,
    S: constexpr,
    BLOCK_E: constexpr,
    BLOCK_R: constexpr,
    BLOCK_S: constexpr,
) -> None:
    """Scan one block of channels of one sequence, with the state in registers."""
    sequence = tl.program_id(0).to(tl.int64)
    e = tl.program_id(1) * BLOCK_E + tl.arange(0, BLOCK_E)[None, :]
    r, s = tl.arange(0, BLOCK_R)[:, None], tl.arange(0, BLOCK_S)[:, None]
    lift, step_bias, decay, skip = _load_weights(weights, e, r, s, E, R, S)
    row = sequence // places * length * places + sequence % places
    h = tl.zeros((BLOCK_S, BLOCK_E), tl.float32)
    for _ in range(length):
        at = row * E + e
        u, gate = _load(inputs + at, e < E), _load(gates + at, e < E)
        low_rank, write, read = _load_selected(selected, row, r, s, R, S)
        step = _softplus(tl.sum(lift * low_rank, 0)[None, :] + step_bias)
        h = tl.exp(step * decay) * h + step * u * write
        y = tl.sum(h * read, 0)[None, :] + skip * u
        tl.store(out + at, y * gate * tl.sigmoid(gate), e < E)
        row += places


@triton.jit
def scan_backward(
    inputs: tensor,
    gates: tensor,
    selected: tensor,
    weights: tensor,
    grads: tensor,
    grad_inputs: tensor,
    grad_gates: tensor,
    grad_selected: tensor,
    sums: tensor,
    history: tensor,
    sequences: int,
    length: int,
    places: int,
    E: constexpr,
    R: constexpr,
    S: constexpr,
    BLOCK_E: constexpr,
    BLOCK_R: constexpr,
    BLOCK_S: constexpr,
) -> None:
    """For each of a program's sequences, scan again into ``history`` and then walk back.

    No two programs add to one address, so the result is the same in every run: each has its own
    row of ``sums``, and each block of channels its own part of ``grad_selected``.
    """
    program, block, blocks = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    lane = tl.arange(0, BLOCK_E)[None, :]
    e = block * BLOCK_E + lane
    r, s = tl.arange(0, BLOCK_R)[:, None], tl.arange(0, BLOCK_S)[:, None]
    lift, step_bias, decay, skip = _load_weights(weights, e, r, s, E, R, S)
    grad_lift, grad_bias = tl.zeros_like(lift), tl.zeros_like(step_bias)
    grad_decay, grad_skip = tl.zeros_like(decay), tl.zeros_like(skip)
    kept = (
        history + ((program * blocks + block).to(tl.int64) * length * BLOCK_S + s) * BLOCK_E + lane
    )

    for sequence in range(program, sequences, tl.num_programs(0)):
        row = tl.cast(sequence // places, tl.int64) * length * places + sequence % places
        h = tl.zeros_like(decay)
        for t in range(length):
            tl.store(kept + t * BLOCK_S * BLOCK_E, h)
            u = _load(inputs + row * E + e, e < E)
            low_rank, write, read = _load_selected(selected, row, r, s, R, S)
            step = _softplus(tl.sum(lift * low_rank, 0)[None, :] + step_bias)
            h = tl.exp(step * decay) * h + step * u * write
            row += places
        tl.debug_barrier()  # A state may be read by another thread than wrote it.

        grad_h = tl.zeros_like(decay)
        for back in range(length):
            row -= places
            at = row * E + e
            u, gate = _load(inputs + at, e < E), _load(gates + at, e < E)
            grad = _load(grads + at, e < E)
            low_rank, write, read = _load_selected(selected, row, r, s, R, S)
            before = tl.load(kept + (length - 1 - back) * BLOCK_S * BLOCK_E)
            raw = tl.sum(lift * low_rank, 0)[None, :] + step_bias
            step = _softplus(raw)

            y = tl.sum(h * read, 0)[None, :] + skip * u
            tl.store(grad_gates + at, grad * y * _silu_slope(gate), e < E)
            grad_y = grad * gate * tl.sigmoid(gate)
            grad_h += grad_y * read
            grad_input = tl.sum(grad_h * write, 0)[None, :]
            tl.store(grad_inputs + at, grad_input * step + grad_y * skip, e < E)
            own = grad_selected + (row * blocks + block) * (R + 2 * S)
            tl.store(own + R + s, tl.sum(grad_h * (step * u), 1)[:, None], s < S)
            tl.store(own + R + S + s, tl.sum(h * grad_y, 1)[:, None], s < S)

            grad_h *= tl.exp(step * decay)
            grad_exponent = grad_h * before
            grad_step = tl.sum(grad_exponent * decay, 0)[None, :] + grad_input * u
            grad_raw = grad_step * tl.sigmoid(raw)
            tl.store(own + r, tl.sum(lift * grad_raw, 1)[:, None], r < R)
            grad_lift += grad_raw * low_rank
            grad_bias += grad_raw
            grad_decay += grad_exponent * step
            grad_skip += grad_y * u
            h = before
        tl.debug_barrier()

    totals = sums + program * (R + S + 2) * E + e
    tl.store(totals + r * E, grad_lift, (r < R) & (e < E))
    tl.store(totals + R * E, grad_bias, e < E)
    tl.store(totals + (R + 1 + s) * E, grad_decay, (s < S) & (e < E))
    tl.store(totals + (R + 1 + S) * E, grad_skip, e < E)
