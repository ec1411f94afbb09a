/* LayerNorm and RMSNorm for short rows. An item is LANES rows, whose sums are taken together. */
#include "job.h"

typedef struct {
    int64_t rows, blocks, centred; /* -, C / LANES, whether the mean is removed */
    double eps;
    const vec *x, *weight, *bias;
    vec *out; /* the result, or the gradient of x */
    const vec *grad;
    vec *sums; /* [parts, 2, C]: the weight's, the bias's */
} Norm;

/* Write `count` rows less their means to `centred`, and return their 1 / standard deviations. */
INLINE vec standardise(const Norm a, const int blocks, const vec *x, int count, vec *centred) {
    const float per_channel = 1.0f / (blocks * LANES);
    vec totals[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
        vec total = {0};
        if (i < count && a.centred)
            for (int b = 0; b < blocks; b++) total += x[i * blocks + b];
        totals[i] = total;
    }
    const vec means = sum_each(totals) * per_channel;
    for (int i = 0; i < count; i++) {
        vec total = {0};
        for (int at = i * blocks; at < (i + 1) * blocks; at++) {
            __builtin_prefetch(x + at + LANES * blocks);
            __builtin_prefetch(centred + at + LANES * blocks, 1);
            vec deviation = centred[at] = x[at] - means[i];
            total += deviation * deviation;
        }
        totals[i] = total;
    }
    vec variances = sum_each(totals) * per_channel + (float)a.eps;
    return 1 / square_root(variances);
}

INLINE void normalise(const Norm a, const Part part, const int blocks) {
    for (int64_t row = part.begin * LANES; row < part.end * LANES; row += LANES) {
        const int count = least(LANES, a.rows - row);
        vec *out = a.out + row * blocks;
        const vec scales = standardise(a, blocks, a.x + row * blocks, count, out);
        for (int i = 0; i < count; i++)
            for (int b = 0; b < blocks; b++, out++)
                *out = *out * scales[i] * a.weight[b] + a.bias[b];
    }
}

INLINE void normalise_backward(const Norm a, const Part part, const int blocks) {
    const float per_channel = 1.0f / (blocks * LANES);
    vec *sums = a.sums + part.index * 2 * blocks;
    for (int64_t row = part.begin * LANES; row < part.end * LANES; row += LANES) {
        const int count = least(LANES, a.rows - row);
        const vec *grad = a.grad + row * blocks;
        vec *out = a.out + row * blocks, totals[LANES], products[LANES];
        const vec scales = standardise(a, blocks, a.x + row * blocks, count, out);
        for (int i = 0, at = 0; i < LANES; i++) {
            vec total = {0}, product = {0};
            for (int b = 0; b < blocks && i < count; b++, at++) {
                __builtin_prefetch(grad + at + LANES * blocks);
                vec normed = out[at] *= scales[i], g = grad[at], weighted = g * a.weight[b];
                sums[b] += g * normed;
                sums[blocks + b] += g;
                total += weighted;
                product += weighted * normed;
            }
            totals[i] = total;
            products[i] = product;
        }
        const vec means = sum_each(totals) * (a.centred * per_channel);
        const vec slopes = sum_each(products) * per_channel;
        for (int i = 0, at = 0; i < count; i++)
            for (int b = 0; b < blocks; b++, at++)
                out[at] = (grad[at] * a.weight[b] - means[i] - out[at] * slopes[i]) * scales[i];
    }
}

/* Loops of one or two turns cost more than their work unless the compiler can remove them. */
#define FOR_BLOCKS(function)                  \
    switch (a.blocks) {                       \
    case 1: function(a, part, 1); break;      \
    case 2: function(a, part, 2); break;      \
    default: function(a, part, a.blocks);     \
    }

KERNEL(norm_forward, Norm, 0) { FOR_BLOCKS(normalise) }

KERNEL(norm_backward, Norm, 0) { FOR_BLOCKS(normalise_backward) }
