/* GELU(x + bias), which spares the product before it a pass for its bias. An item is a row. */
#include "job.h"

typedef struct {
    int64_t blocks; /* C / LANES */
    const vec *x, *bias;
    vec *out; /* the result, or the gradient of x */
    const vec *grad;
    vec *sums; /* [parts, C]: the bias's */
} Gelu;

KERNEL(gelu_forward, Gelu, 0) {
    for (int64_t at = part.begin * a.blocks; at < part.end * a.blocks;)
        for (int64_t b = 0; b < a.blocks; b++, at++) {
            __builtin_prefetch(a.x + at + 32);
            __builtin_prefetch(a.out + at + 32, 1);
            a.out[at] = gelu(a.x[at] + a.bias[b]);
        }
}

KERNEL(gelu_backward, Gelu, 0) {
    vec *sums = a.sums + part.index * a.blocks;
    for (int64_t at = part.begin * a.blocks; at < part.end * a.blocks;)
        for (int64_t b = 0; b < a.blocks; b++, at++) {
            __builtin_prefetch(a.x + at + 32);
            __builtin_prefetch(a.grad + at + 32);
            __builtin_prefetch(a.out + at + 32, 1);
            sums[b] += a.out[at] = a.grad[at] * gelu_slope(a.x[at] + a.bias[b]);
        }
}
