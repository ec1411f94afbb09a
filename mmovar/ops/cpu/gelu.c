/* GELU(x + bias), which spares the product before it a pass for its bias. An item is a row. */
#include "job.h"

typedef struct {
    int64_t blocks; /* C / LANES */
    const vec *x, *bias;
    vec *out; /* the result, or the gradient of x */
    const vec *grad;
    vec *sums; /* [parts, C]: the bias's */
} Gelu;

INLINE vec bell(vec x) { return exp2_negative(x * x * (-0.5f * LOG2_E)); }

/* The normal distribution function, within 1e-7 (Abramowitz and Stegun, 26.2.17). */
INLINE vec normal_cdf(vec x) {
    const float c = 0.398942280f;
    vec t = 1 / (1 + 0.2316419f * magnitude(x));
    vec p = (t * (c * 1.330274429f) - c * 1.821255978f) * t + c * 1.781477937f;
    vec tail = ((p * t - c * 0.356563782f) * t + c * 0.319381530f) * t * bell(x);
    return choose(x < 0, tail, 1 - tail);
}

KERNEL(gelu_forward, Gelu, 0) {
    for (int64_t at = part.begin * a.blocks; at < part.end * a.blocks;)
        for (int64_t b = 0; b < a.blocks; b++, at++) {
            __builtin_prefetch(a.x + at + 32);
            __builtin_prefetch(a.out + at + 32, 1);
            vec x = a.x[at] + a.bias[b];
            a.out[at] = x * normal_cdf(x);
        }
}

KERNEL(gelu_backward, Gelu, 0) {
    vec *sums = a.sums + part.index * a.blocks;
    for (int64_t at = part.begin * a.blocks; at < part.end * a.blocks;)
        for (int64_t b = 0; b < a.blocks; b++, at++) {
            __builtin_prefetch(a.x + at + 32);
            __builtin_prefetch(a.grad + at + 32);
            __builtin_prefetch(a.out + at + 32, 1);
            vec x = a.x[at] + a.bias[b];
            sums[b] += a.out[at] = a.grad[at] * (normal_cdf(x) + 0.398942280f * x * bell(x));
        }
}
