/* A whole Mamba block with its norm and residual. An item is LANES of the N·P sequences,
   and a row of its tiles runs along their steps. */
#include "job.h"
#include "tiles.h"

#define TAPS 4
#define STATES 16

typedef struct {
    int64_t sequences, length, places, channels, inner, rank; /* N·P, L, P, C, E, R */
    double eps;
    const float *x; /* [N, L, P, C] */
    const float *norm, *in_proj, *out_proj;
    const float *conv, *conv_bias, *select, *step, *step_bias, *decay, *skip; /* ScanWeights */
    float *out; /* the result, or the gradient of x */
    const float *grad;
    vec *sums;
    int64_t sums_per_part;
} Mamba;

/* x = SiLU(causal convolution of x) for channel e. */
APART void convolve_channel(const Mamba a, int64_t e, vec *x) {
    vec taps[TAPS], seen[TAPS] = {{0}}, bias = splat(a.conv_bias[e]);
    UNROLL for (int k = 0; k < TAPS; k++) taps[k] = splat(a.conv[e * TAPS + k]);
    for (int64_t t = 0; t < a.length; t++) {
        vec sum = bias;
        UNROLL for (int k = 0; k < TAPS; k++)
            sum += taps[k] * (seen[k] = k < TAPS - 1 ? seen[k + 1] : x[t]);
        x[t] = sum;
    }
    apply(silu_each, x, a.length);
}

/* Replace channel e's inputs u with the gated result. `steps` and `gate` come unactivated. */
APART void scan_channel(const Mamba a, int64_t e, vec *u, vec *steps, vec *gate, Tile write,
                        Tile read) {
    const int n = CHAINS;
    vec rates[STATES], state[STATES];
    apply(softplus_each, steps, a.length);
    apply(silu_each, gate, a.length);
    /* The first step has no state to decay, which spares its exponentials. */
    vec input = steps[0] * u[0], y = u[0] * a.skip[e];
    for (int s = 0; s < STATES; s++) {
        rates[s] = splat(a.decay[e * STATES + s]) * LOG2_E;
        y += (state[s] = input * *row_of(write, s)) * *row_of(read, s);
    }
    u[0] = y * gate[0];
    for (int64_t t = 1; t < a.length; t++) {
        input = steps[t] * u[t], y = u[t] * a.skip[e];
        UNROLL for (int s = 0; s < STATES; s += n) {
            vec h[CHAINS];
            EACH h[i] = steps[t] * rates[s + i];
            two_to_the_each(h, n);
            EACH h[i] = h[i] * state[s + i] + input * row_of(write, s + i)[t];
            EACH y += h[i] * row_of(read, s + i)[t];
            EACH state[s + i] = h[i];
        }
        u[t] = y * gate[t];
    }
}

/* Gather an item's steps from `from`, or else scatter them to `to`. */
static void move_steps(const Mamba a, int64_t item, const float *from, Tile tile, float *to) {
    const int64_t C = a.channels, L = a.length, P = a.places;
    /* Counting from the item's first volume keeps the tokens' numbers within 32 bits. */
    const int64_t volume = item * LANES / P;
    int32_t tokens[LANES];
    for (int64_t i = 0, n = item * LANES; i < LANES; i++, n++)
        tokens[i] = n < a.sequences ? (n / P - volume) * L * P + n % P : -1;
    for (int64_t t = 0, at = volume * L * P * C; t < L; t++, at += P * C)
        if (from) gather(from + at, C, tokens, C, from_vector(tile, t));
        else scatter(to + at, C, tokens, C, from_vector(tile, t));
}

/* Convolve u in place, and give its low-rank Δ, B and C, and Δ ahead of softplus. */
static void select_steps(const Mamba a, Tile u, Tile selected, Tile steps) {
    for (int64_t e = 0; e < a.inner; e++) convolve_channel(a, e, row_of(u, e));
    multiply(selected, dense(a.select, a.rank + 2 * STATES, a.inner), u, NULL, NO_TILE, a.length);
    multiply(steps, dense(a.step, a.inner, a.rank), selected, a.step_bias, NO_TILE, a.length);
}

KERNEL(mamba_block, Mamba,
       (whole_vectors(a.channels) + a.channels + 3 * a.inner + a.rank + 2 * STATES) *
           spread_stride(a.length)) {
    const int64_t C = a.channels, E = a.inner, L = a.length;
    const int64_t stride = spread_stride(L), columns = a.rank + 2 * STATES;
    vec *scratch = part.scratch;
    const Tile z = take(&scratch, whole_vectors(C), stride), normed = take(&scratch, C, stride);
    const Tile u = take(&scratch, 2 * E, stride), gate = from_row(u, E);
    const Tile selected = take(&scratch, columns, stride), steps = take(&scratch, E, stride);
    const Tile write = from_row(selected, a.rank), read = from_row(write, STATES);
    for (int64_t item = part.begin; item < part.end; item++) {
        move_steps(a, item, a.x, z, NULL);
        normalise_tile(normed, z, a.norm, NULL, a.eps, C, L);
        multiply(u, dense(a.in_proj, 2 * E, C), normed, NULL, NO_TILE, L);
        select_steps(a, u, selected, steps);
        for (int64_t e = 0; e < E; e++)
            scan_channel(a, e, row_of(u, e), row_of(steps, e), row_of(gate, e), write, read);
        multiply(z, dense(a.out_proj, C, E), u, NULL, z, L);
        move_steps(a, item, NULL, z, a.out);
    }
}
