/* The gradients of mamba_block.c, which runs an item's block again while it is in cache. */
#include "gradients.h"

/* Scan channel e again, and walk back. `grad` comes as the gradient of the gated result and leaves
   as that result. `raw` and `gate` come unactivated, and leave as their gradients. */
APART void scan_channel_backward(const Mamba a, int64_t e, const vec *u, vec *raw, vec *gate,
                                 vec *grad, vec *grad_u, Tile write, Tile grad_write,
                                 vec *decay_sums, vec *skip_sums, vec *scratch) {
    const int n = CHAINS;
    const int64_t L = a.length;
    const Tile read = from_row(write, STATES), grad_read = from_row(grad_write, STATES);
    vec *steps = take(&scratch, L, 1).at, *grad_ys = take(&scratch, L, 1).at;
    const Tile decays = take(&scratch, L, STATES), states = take(&scratch, L + 1, STATES);
    const float *decay = a.decay + e * STATES;
    memset(states.at, 0, STATES * sizeof(vec));
    memcpy(steps, raw, L * sizeof(vec));
    apply(softplus_each, steps, L);
    for (int64_t t = 0; t < L; t++) {
        const vec input = steps[t] * u[t], power = steps[t] * LOG2_E;
        vec y = u[t] * a.skip[e];
        UNROLL for (int s = 0; s < STATES; s += n) {
            vec h[CHAINS];
            EACH h[i] = power * decay[s + i];
            two_to_the_each(h, n);
            EACH row_of(decays, t)[s + i] = h[i];
            EACH h[i] = h[i] * row_of(states, t)[s + i] + input * row_of(write, s + i)[t];
            EACH y += h[i] * row_of(read, s + i)[t];
            EACH row_of(states, t + 1)[s + i] = h[i];
        }
        const vec open = silu(gate[t]);
        gate[t] = grad[t] * y * silu_slope(gate[t]);
        grad_ys[t] = grad[t] * open;
        grad[t] = y * open;
    }
    vec carried[STATES] = {{0}};
    for (int64_t t = L - 1; t >= 0; t--) {
        const vec input = steps[t] * u[t], grad_y = grad_ys[t];
        vec grad_input = {0}, grad_step = {0};
        UNROLL for (int s = 0; s < STATES; s++) {
            const vec grad_h = carried[s] + grad_y * row_of(read, s)[t];
            carried[s] = grad_h * row_of(decays, t)[s];
            const vec grad_exponent = carried[s] * row_of(states, t)[s];
            grad_input += grad_h * row_of(write, s)[t];
            grad_step += grad_exponent * decay[s];
            decay_sums[e * STATES + s] += grad_exponent * steps[t];
            row_of(grad_write, s)[t] += grad_h * input;
            row_of(grad_read, s)[t] += grad_y * row_of(states, t + 1)[s];
        }
        grad_u[t] = grad_input * steps[t] + grad_y * a.skip[e];
        skip_sums[e] += grad_y * u[t];
        raw[t] = (grad_step + grad_input * u[t]) * sigmoid(raw[t]);
    }
}

/* Replace channel e's x with its gradient, given that of SiLU(convolution of x). */
APART void convolve_backward(const Mamba a, int64_t e, vec *x, const vec *grad, vec *tap_sums,
                             vec *bias_sums) {
    const float *taps = a.conv + e * TAPS;
    vec later[TAPS] = {{0}};
    for (int64_t t = a.length - 1; t >= 0; t--) {
        vec sum = splat(a.conv_bias[e]), seen[TAPS], grad_x = {0};
        UNROLL for (int k = 0; k < TAPS; k++)
            sum += taps[k] * (seen[k] = t + k >= TAPS - 1 ? x[t + k - (TAPS - 1)] : splat(0));
        const vec inner = grad[t] * silu_slope(sum);
        bias_sums[e] += inner;
        UNROLL for (int k = 0; k < TAPS; k++) {
            tap_sums[e * TAPS + k] += inner * seen[k];
            grad_x += taps[k] * (later[k] = k < TAPS - 1 ? later[k + 1] : inner);
        }
        x[t] = grad_x;
    }
}

KERNEL(mamba_block_backward, Mamba,
       (3 * whole_vectors(a.channels) + 6 * a.inner + 2 * a.rank + 6 * STATES + 2) *
               spread_stride(a.length) + STATES + PANEL * whole_vectors(a.inner + a.channels)) {
    const int64_t C = a.channels, E = a.inner, L = a.length, R = a.rank;
    const int64_t stride = spread_stride(L), columns = R + 2 * STATES;
    vec *scratch = part.scratch, *own = a.sums + part.index * a.sums_per_part;
    const Tile z = take(&scratch, whole_vectors(C), stride), normed = take(&scratch, C, stride);
    const Tile grad = take(&scratch, whole_vectors(C), stride);
    const Tile x = take(&scratch, 2 * E, stride), gate = from_row(x, E);
    const Tile u = take(&scratch, E, stride), grad_u = take(&scratch, E, stride);
    const Tile steps = take(&scratch, E, stride), gated = take(&scratch, E, stride);
    const Tile selected = take(&scratch, columns, stride);
    const Tile grad_selected = take(&scratch, columns, stride);
    vec *norm = take_sums(&own, C, 0), *in_sums = take_sums(&own, 2 * E, C);
    vec *out_sums = take_sums(&own, C, E), *taps = take_sums(&own, E * TAPS, 0);
    vec *conv_bias = take_sums(&own, E, 0), *select_sums = take_sums(&own, columns, E);
    vec *step_sums = take_sums(&own, E, R), *step_bias = take_sums(&own, E, 0);
    vec *decay = take_sums(&own, E * STATES, 0), *skip = take_sums(&own, E, 0);
    const Matrix in_proj = dense(a.in_proj, 2 * E, C), out_proj = dense(a.out_proj, C, E);
    const Matrix select = dense(a.select, columns, E), step = dense(a.step, E, R);
    for (int64_t item = part.begin; item < part.end; item++) {
        move_steps(a, item, a.x, z, NULL);
        move_steps(a, item, a.grad, grad, NULL);
        normalise_tile(normed, z, a.norm, NULL, a.eps, C, L);
        multiply(x, in_proj, normed, NULL, NO_TILE, L);
        memcpy(u.at, x.at, E * stride * sizeof(vec));
        select_steps(a, u, selected, steps);

        multiply(gated, transposed(out_proj), grad, NULL, NO_TILE, L);
        memset(grad_selected.at, 0, columns * stride * sizeof(vec));
        for (int64_t e = 0; e < E; e++)
            scan_channel_backward(a, e, row_of(u, e), row_of(steps, e), row_of(gate, e),
                                  row_of(gated, e), row_of(grad_u, e), from_row(selected, R),
                                  from_row(grad_selected, R), decay, skip, scratch);
        multiply_backward(NO_TILE, out_sums, out_proj, gated, grad, NO_TILE, L, scratch);
        add_to_bias(step_bias, steps, E, L);
        multiply_backward(grad_selected, step_sums, step, selected, steps, NO_TILE, L, scratch);
        multiply_backward(u, select_sums, select, u, grad_selected, grad_u, L, scratch);
        for (int64_t e = 0; e < E; e++)
            convolve_backward(a, e, row_of(x, e), row_of(u, e), taps, conv_bias);
        multiply_backward(normed, in_sums, in_proj, normed, x, NO_TILE, L, scratch);
        normalise_backward(grad, z, normed, a.norm, norm, NULL, a.eps, C, L);
        move_steps(a, item, NULL, grad, a.out);
    }
}
