/* Exponentials and activations.

   Each is a long chain of arithmetic, of which a processor overlaps only a few, and compilers don't
   interleave them. So `f_each` takes n <= CHAINS vectors through each step together, in place. */
#pragma once
#include "simd.h"

#define CHAINS 4
#define EACH UNROLL for (int i = 0; i < n; i++)
#define LOG2_E 1.44269504f
#define LN_2 0.693147181f

/* out = a polynomial of x, whose coefficients follow from the highest power down. */
#define POLYNOMIAL(out, x, ...)                                          \
    do {                                                                 \
        const float coefficients[] = {__VA_ARGS__};                      \
        const int terms = sizeof(coefficients) / sizeof(float);          \
        EACH out[i] = splat(coefficients[0]);                            \
        UNROLL for (int k = 1; k < terms; k++)                           \
            EACH out[i] = out[i] * x[i] + coefficients[k];               \
    } while (0)

/* 2^x for |x| <= 1/2. */
INLINE void near_one_each(vec *power, const vec *x, const int n) {
    POLYNOMIAL(power, x, 1.326473e-3f, 9.671513e-3f, 5.550734e-2f, 0.2402224f, 0.6931470f, 1);
}

/* Adding `rounder` rounds x, and leaves the result in the lowest bits. `rest` gets what is lost. */
INLINE void round_each(vec *x, vec *rest, float rounder, const int n) {
    EACH rest[i] = larger(splat(-127), x[i]);
    EACH x[i] = rest[i] + rounder;
    EACH rest[i] -= x[i] - rounder;
}

/* 2^x for x < 127, with a relative error under 6e-7. */
INLINE void two_to_the_each(vec *x, const int n) {
    vec rest[CHAINS], power[CHAINS];
#if LANES == 16
    EACH rest[i] = _mm512_reduce_ps(x[i], _MM_FROUND_TO_NEAREST_INT);
    near_one_each(power, rest, n);
    EACH x[i] = _mm512_scalef_ps(power[i], x[i] - rest[i]);
#elif LANES == 8
    /* Rounding to quarters and looking up 2^(k/4) spares two multiplications. Each entry is less
       the two bits of k, which the shift brings in below the exponent. */
    const vec roots = {1, 1.18920712f, 1.41421356f, 1.68179283f,
                       1, 1.18920712f, 1.41421356f, 1.68179283f};
    const vec table = (vec)((bits)roots - ((bits){0, 1, 2, 3, 0, 1, 2, 3} << 21));
    round_each(x, rest, 0x1.8p21f, n);
    POLYNOMIAL(power, rest, 5.547259e-2f, 0.24035098f, 0.69314772f, 1);
    EACH x[i] = power[i] * (vec)(((bits)x[i] << 21) + (bits)X86(permutevar)(table, (__m256i)x[i]));
#else
    round_each(x, rest, 0x1.8p23f + 127, n);
    near_one_each(power, rest, n);
    EACH x[i] = power[i] * (vec)((bits)x[i] << 23);
#endif
}

/* 1 + exp(-x), kept finite. */
INLINE void logistic_divisor_each(vec *divisor, const vec *x, const int n) {
    EACH divisor[i] = smaller(splat(126), x[i] * -LOG2_E);
    two_to_the_each(divisor, n);
    EACH divisor[i] += 1;
}

INLINE void silu_each(vec *x, const int n) {
    vec divisor[CHAINS];
    logistic_divisor_each(divisor, x, n);
    EACH x[i] /= divisor[i];
}

/* max(x, 0) + log(1 + e), with e = exp(-|x|) and log(1 + e) = 2 atanh(e / (2 + e)). */
INLINE void softplus_each(vec *x, const int n) {
    vec s[CHAINS], square[CHAINS], series[CHAINS];
    EACH s[i] = magnitude(x[i]) * -LOG2_E;
    two_to_the_each(s, n);
    EACH s[i] /= 2 + s[i];
    EACH square[i] = s[i] * s[i];
    POLYNOMIAL(series, square, 2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2);
    EACH x[i] = larger(splat(0), x[i]) + s[i] * series[i];
}

/* Φ(-|x|), the normal distribution's tail, within 3e-7. Its eighth root is nearly a polynomial, so
   no exponential or division is needed. `reach` gets |x|, capped where the tail has vanished. */
INLINE void normal_tail_each(vec *tail, vec *reach, const vec *x, const int n) {
    EACH reach[i] = smaller(splat(5.5f), magnitude(x[i]));
    POLYNOMIAL(tail, reach, -2.90984929e-7f, 7.40535279e-6f, -5.98008301e-5f, 3.28190581e-5f,
               1.50705932e-3f, -6.7474955e-4f, -3.19265239e-2f, -9.1457814e-2f, 0.917004049f);
    UNROLL for (int k = 0; k < 3; k++) EACH tail[i] *= tail[i];
}

INLINE void gelu_each(vec *x, const int n) {
    vec tail[CHAINS], reach[CHAINS];
    normal_tail_each(tail, reach, x, n);
    EACH x[i] = larger(splat(0), x[i]) - reach[i] * tail[i];
}

INLINE void gelu_slope_each(vec *x, const int n) {
    vec tail[CHAINS], reach[CHAINS], density[CHAINS];
    normal_tail_each(tail, reach, x, n);
    EACH density[i] = reach[i] * reach[i] * (-0.5f * LOG2_E);
    two_to_the_each(density, n);
    EACH tail[i] -= 0.398942280f * reach[i] * density[i];
    EACH x[i] = choose(x[i] < 0, tail[i], 1 - tail[i]);
}

/* Run an `f_each` on any number of vectors. */
INLINE void apply(void each(vec *, int), vec *x, int64_t count) {
    for (const int n = CHAINS; count >= n; count -= n, x += n) {
        vec v[CHAINS];
        EACH v[i] = x[i];
        each(v, n);
        EACH x[i] = v[i];
    }
    for (; count > 0; count--) each(x++, 1);
}

#define FOR_ONE_VECTOR(f) \
    INLINE vec f(vec x) { f##_each(&x, 1); return x; }
FOR_ONE_VECTOR(two_to_the)
FOR_ONE_VECTOR(silu)
FOR_ONE_VECTOR(softplus)

INLINE vec sigmoid(vec x) {
    vec divisor;
    logistic_divisor_each(&divisor, &x, 1);
    return 1 / divisor;
}

INLINE vec silu_slope(vec x) {
    vec s = sigmoid(x);
    return s * (1 + x * (1 - s));
}
