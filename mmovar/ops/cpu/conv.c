/* u = SiLU(causal depthwise convolution of x along L). An item is one of the N·P sequences. */
#include "job.h"

typedef struct {
    int64_t length, places, blocks, width; /* L, P, E / LANES, K */
    const vec *x, *weight, *bias;          /* [N, L, P, E], [K, E], [E] */
    vec *out;                              /* u, or the gradient of x */
    const vec *grad;                       /* of u */
    vec *sums;                             /* [parts, K + 1, E]: the weight's, the bias's */
} Conv;

/* The convolution at step t of the block of channels b, to which x points. */
INLINE vec convolve(const Conv a, const int width, const vec *x, int64_t t, int64_t b) {
    vec sum = a.bias[b];
    for (int lag = 0; lag < width; lag++)
        if (lag <= t)
            sum += a.weight[(width - 1 - lag) * a.blocks + b] * x[-lag * a.places * a.blocks];
    return sum;
}

INLINE void conv_rows(const Conv a, const Part part, const int width) {
    /* Any run of rows will do here, so take as many as the part has, in memory's order. */
    for (int64_t row = part.begin * a.length; row < part.end * a.length; row++) {
        const int64_t t = (uint32_t)row / (uint32_t)a.places % (uint32_t)a.length;
        for (int64_t b = 0, at = row * a.blocks; b < a.blocks; b++, at++)
            a.out[at] = silu(convolve(a, width, a.x + at, t, b));
    }
}

KERNEL(conv_forward, Conv, 0) {
    if (a.width == 4) conv_rows(a, part, 4);
    else conv_rows(a, part, a.width);
}

INLINE void conv_gradients(const Conv a, const Part part, const int width) {
    const int64_t stride = a.places * a.blocks;
    vec *sums = a.sums + part.index * (width + 1) * a.blocks;
    vec *inner = part.scratch; /* [L + K, E]: gradients ahead of SiLU, then zeros */
    for (int64_t item = part.begin; item < part.end; item++) {
        const int64_t first = item / a.places * a.length * stride + item % a.places * a.blocks;
        for (int64_t t = 0; t < a.length; t++)
            for (int64_t b = 0, at = first + t * stride; b < a.blocks; b++, at++) {
                __builtin_prefetch(a.x + at + a.blocks, 0, 2);
                __builtin_prefetch(a.grad + at + a.blocks, 0, 2);
                __builtin_prefetch(a.out + at, 1, 2);
                inner[t * a.blocks + b] =
                    a.grad[at] * silu_slope(convolve(a, width, a.x + at, t, b));
            }
        for (int64_t t = 0; t < a.length; t++)
            for (int64_t b = 0, at = first + t * stride; b < a.blocks; b++, at++) {
                vec x = a.x[at], grad_x = {0};
                for (int lag = 0; lag < width; lag++) {
                    const int64_t tap = (width - 1 - lag) * a.blocks + b;
                    vec later = inner[(t + lag) * a.blocks + b];
                    grad_x += a.weight[tap] * later;
                    sums[tap] += x * later;
                }
                sums[width * a.blocks + b] += inner[t * a.blocks + b];
                a.out[at] = grad_x;
            }
    }
}

KERNEL(conv_backward, Conv, (a.length + a.width) * a.blocks) {
    if (a.width == 4) conv_gradients(a, part, 4);
    else conv_gradients(a, part, a.width);
}
