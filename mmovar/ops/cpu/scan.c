/* The selective scan, with the step's projection and softplus, the skip and the gate.
   An item is one of the N·P sequences, and a vector holds neighbouring channels. */
#include "job.h"

typedef struct {
    int64_t length, places, blocks, rank, states; /* L, P, E / LANES, R, S */
    const vec *u, *gate;                          /* [N, L, P, E] */
    const float *selected;                        /* [N, L, P, R + 2S]: low-rank Δ, B, C */
    const vec *weights;                           /* [R + 1 + S + 1, E]: step, its bias, A, D */
    vec *out;                                     /* the result, or the gradient of u */
    const vec *grad;
    vec *grad_gate;
    float *grad_selected;
    vec *sums; /* [parts, R + 1 + S + 1, E] */
} Scan;

INLINE int64_t columns(const Scan a) { return a.rank + 2 * a.states; }

INLINE int64_t first_row(const Scan a, int64_t item) {
    return item / a.places * a.length * a.places + item % a.places;
}

/* Lay A out as [E / LANES, S], scaled so that exp(ΔA) is a power of 2. */
INLINE void pack_rates(const Scan a, vec *rates) {
    for (int64_t b = 0; b < a.blocks; b++)
        for (int64_t s = 0; s < a.states; s++)
            rates[b * a.states + s] = a.weights[(a.rank + 1 + s) * a.blocks + b] * LOG2_E;
}

INLINE vec raw_step(const Scan a, const float *low_rank, int64_t b) {
    vec sum = a.weights[a.rank * a.blocks + b];
    for (int64_t r = 0; r < a.rank; r++) sum += a.weights[r * a.blocks + b] * low_rank[r];
    return sum;
}

/* Δ for a whole sequence. In a pass of their own, these long chains of arithmetic overlap. */
INLINE void compute_steps(const Scan a, int64_t row, vec *steps) {
    for (int64_t t = 0; t < a.length; t++, row += a.places)
        for (int64_t b = 0; b < a.blocks; b++)
            *steps++ = softplus(raw_step(a, a.selected + row * columns(a), b));
}

/* One step of the recurrence for one block of channels. Returns C·h + D·u. */
INLINE vec advance(const Scan a, int64_t row, int64_t b, vec step, const vec *rates,
                   const vec *before, vec *after) {
    const float *write = a.selected + row * columns(a) + a.rank, *read = write + a.states;
    const int64_t at = row * a.blocks + b;
    /* A sequence's steps lie too far apart for the processor to guess the next sequence's. */
    __builtin_prefetch(a.u + at + a.blocks, 0, 2);
    __builtin_prefetch(a.gate + at + a.blocks, 0, 2);
    __builtin_prefetch(a.out + at + a.blocks, 1, 2);
    __builtin_prefetch(write + columns(a) + b * LANES % columns(a), 0, 2);
    vec input = step * a.u[at], y = a.weights[(a.rank + 1 + a.states) * a.blocks + b] * a.u[at];
    _Pragma("GCC unroll 4") for (int64_t s = 0, i = b * a.states; s < a.states; s++, i++) {
        vec h = two_to_the(step * rates[i]) * before[i] + input * write[s];
        after[i] = h;
        y += h * read[s];
    }
    return y;
}

KERNEL(scan_forward, Scan, (2 * a.states + a.length) * a.blocks) {
    const int64_t size = a.states * a.blocks;
    vec *rates = part.scratch, *state = rates + size, *steps = state + size;
    pack_rates(a, rates);
    for (int64_t item = part.begin; item < part.end; item++) {
        int64_t row = first_row(a, item);
        compute_steps(a, row, steps);
        memset(state, 0, size * sizeof(vec));
        for (int64_t t = 0; t < a.length; t++, row += a.places)
            for (int64_t b = 0, at = row * a.blocks; b < a.blocks; b++, at++)
                a.out[at] = silu(a.gate[at]) *
                            advance(a, row, b, steps[t * a.blocks + b], rates, state, state);
    }
}

/* Scan a sequence again, keeping its states, then walk back through it. */
KERNEL(scan_backward, Scan,
       ((a.length + 4) * a.states + 2 * a.length) * a.blocks + columns(a) + LANES) {
    const int64_t size = a.states * a.blocks;
    vec *rates = part.scratch, *grad_rates = rates + size, *grad_state = grad_rates + size;
    vec *history = grad_state + size; /* L + 1 states, of which the first stays zero */
    vec *steps = history + (a.length + 1) * size, *grad_ys = steps + a.length * a.blocks;
    vec *unsummed = grad_ys + a.length * a.blocks; /* a row of grad_selected, lane by lane */
    vec *grad_write = unsummed + a.rank, *grad_read = grad_write + a.states;
    vec *sums = a.sums + part.index * (a.rank + a.states + 2) * a.blocks;
    const int64_t skip = (a.rank + 1 + a.states) * a.blocks;
    pack_rates(a, rates);

    for (int64_t item = part.begin; item < part.end; item++) {
        int64_t row = first_row(a, item);
        compute_steps(a, row, steps);
        for (int64_t t = 0; t < a.length; t++, row += a.places)
            for (int64_t b = 0, at = row * a.blocks; b < a.blocks; b++, at++) {
                __builtin_prefetch(a.grad + at + a.blocks, 0, 2);
                __builtin_prefetch(a.grad_gate + at + a.blocks, 1, 2);
                vec gate = a.gate[at], grad = a.grad[at], slope = silu_slope(gate);
                grad_ys[t * a.blocks + b] = grad * silu(gate);
                vec y = advance(a, row, b, steps[t * a.blocks + b], rates, history + t * size,
                                history + (t + 1) * size);
                a.grad_gate[at] = grad * slope * y;
            }

        memset(grad_state, 0, size * sizeof(vec));
        for (int64_t t = a.length - 1; t >= 0; t--) {
            row -= a.places;
            const float *low_rank = a.selected + row * columns(a);
            const float *write = low_rank + a.rank, *read = write + a.states;
            const vec *before = history + t * size, *after = before + size;
            memset(unsummed, 0, columns(a) * sizeof(vec));
            for (int64_t b = 0, at = row * a.blocks; b < a.blocks; b++, at++) {
                vec u = a.u[at], step = steps[t * a.blocks + b], input = step * u;
                vec slope = sigmoid(raw_step(a, low_rank, b));
                vec grad_y = grad_ys[t * a.blocks + b], grad_input = {0}, grad_step = {0};
                _Pragma("GCC unroll 4")
                for (int64_t s = 0, i = b * a.states; s < a.states; s++, i++) {
                    vec grad_h = grad_state[i] + grad_y * read[s];
                    vec carried = grad_h * two_to_the(step * rates[i]);
                    vec grad_exponent = carried * before[i];
                    grad_input += grad_h * write[s];
                    grad_step += grad_exponent * rates[i];
                    grad_state[i] = carried;
                    grad_rates[i] += grad_exponent * step;
                    grad_write[s] += grad_h * input;
                    grad_read[s] += grad_y * after[i];
                }
                a.out[at] = grad_input * step + grad_y * a.weights[skip + b];
                sums[skip + b] += grad_y * u;
                vec grad_raw = (grad_step * LN_2 + grad_input * u) * slope;
                sums[a.rank * a.blocks + b] += grad_raw;
                for (int64_t r = 0; r < a.rank; r++) {
                    sums[r * a.blocks + b] += grad_raw * low_rank[r];
                    unsummed[r] += grad_raw * a.weights[r * a.blocks + b];
                }
            }
            for (int64_t c = 0; c < columns(a); c += LANES)
                store(a.grad_selected + row * columns(a) + c, sum_each(unsummed + c),
                      columns(a) - c);
        }
    }
    for (int64_t b = 0; b < a.blocks; b++)
        for (int64_t s = 0; s < a.states; s++)
            sums[(a.rank + 1 + s) * a.blocks + b] = grad_rates[b * a.states + s];
}
