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
INLINE vec standardise(const Norm a, const vec *x, int64_t count, vec *centred) {
    const float per_channel = 1.0f / (a.blocks * LANES);
    vec totals[LANES] = {{0}}, squares[LANES] = {{0}}, scales;
    for (int64_t i = 0; i < count && a.centred; i++)
        for (int64_t b = 0; b < a.blocks; b++) totals[i] += x[i * a.blocks + b];
    vec means = sum_each(totals) * per_channel;
    for (int64_t i = 0; i < count; i++)
        for (int64_t at = i * a.blocks; at < (i + 1) * a.blocks; at++) {
            __builtin_prefetch(x + at + LANES * a.blocks);
            vec deviation = centred[at] = x[at] - means[i];
            squares[i] += deviation * deviation;
        }
    vec variances = sum_each(squares) * per_channel + (float)a.eps;
    for (int i = 0; i < LANES; i++) scales[i] = 1 / __builtin_sqrtf(variances[i]);
    return scales;
}

KERNEL(norm_forward, Norm, 0) {
    for (int64_t row = part.begin * LANES; row < part.end * LANES; row += LANES) {
        const int64_t count = least(LANES, a.rows - row);
        vec *out = a.out + row * a.blocks, scales = standardise(a, a.x + row * a.blocks, count, out);
        for (int64_t i = 0; i < count; i++)
            for (int64_t b = 0; b < a.blocks; b++, out++)
                *out = *out * scales[i] * a.weight[b] + a.bias[b];
    }
}

KERNEL(norm_backward, Norm, 0) {
    const float per_channel = 1.0f / (a.blocks * LANES);
    vec *sums = a.sums + part.index * 2 * a.blocks;
    for (int64_t row = part.begin * LANES; row < part.end * LANES; row += LANES) {
        const int64_t count = least(LANES, a.rows - row);
        const vec *grad = a.grad + row * a.blocks;
        vec *out = a.out + row * a.blocks, scales = standardise(a, a.x + row * a.blocks, count, out);
        vec totals[LANES] = {{0}}, products[LANES] = {{0}};
        for (int64_t i = 0, at = 0; i < count; i++)
            for (int64_t b = 0; b < a.blocks; b++, at++) {
                vec normed = out[at] *= scales[i], g = grad[at];
                sums[b] += g * normed;
                sums[a.blocks + b] += g;
                totals[i] += g * a.weight[b];
                products[i] += g * a.weight[b] * normed;
            }
        vec means = sum_each(totals) * (a.centred * per_channel);
        vec slopes = sum_each(products) * per_channel;
        for (int64_t i = 0, at = 0; i < count; i++)
            for (int64_t b = 0; b < a.blocks; b++, at++)
                out[at] = (grad[at] * a.weight[b] - means[i] - out[at] * slopes[i]) * scales[i];
    }
}
