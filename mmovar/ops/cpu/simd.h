/* Vectors as wide as the processor's, in the dialect that GCC and Clang share. */
#pragma once
#include <stdint.h>
#include <string.h>
#if defined(__SSE__)
#include <immintrin.h>
#endif

#if defined(__AVX512DQ__)
#define LANES 16
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14, \
    i + 16, i + 18, i + 20, i + 22, i + 24, i + 26, i + 28, i + 30
#elif defined(__AVX2__)
#define LANES 8
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14
#else
#define LANES 4
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define LOG2_E 1.44269504f
#define LN_2 0.693147181f

/* A vec may lie anywhere that a float may. */
typedef float vec __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));

#if defined(__clang__)
#define UNZIP(a, b, first) __builtin_shufflevector(a, b, EVERY_OTHER(first))
#else
#define UNZIP(a, b, first) __builtin_shuffle(a, b, (mask){EVERY_OTHER(first)})
#endif

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t vectors_for(int64_t floats) { return (floats + LANES - 1) / LANES; }
INLINE vec splat(float x) { return x - (vec){0}; }
INLINE vec choose(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }
INLINE vec larger(vec a, vec b) { return choose(a > b, a, b); }

/* Read or write a whole vector, or only the `count` floats that a row has left. */
INLINE vec load(const float *from, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) return *(const vec *)from;
    vec x = {0};
    memcpy(&x, from, count * sizeof(float));
    return x;
}

INLINE void store(float *to, vec x, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) {
        *(vec *)to = x;
    } else {
        vec copy = x;
        memcpy(to, &copy, count * sizeof(float));
    }
}

/* Lane i of the result is the sum of the lanes of rows[i]. */
INLINE vec sum_each(const vec *rows) {
    vec v[LANES];
    UNROLL for (int i = 0; i < LANES; i++) v[i] = rows[i];
    UNROLL for (int i = 0; i < LANES - 1; i++) {
        vec a = v[2 * i % LANES], b = v[(2 * i + 1) % LANES];
        v[i] = UNZIP(a, b, 0) + UNZIP(a, b, 1);
    }
    return v[LANES - 2];
}

INLINE void transpose(vec *rows) {
    UNROLL for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vec v[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            v[i] = UNZIP(rows[2 * i], rows[2 * i + 1], 0);
            v[i + LANES / 2] = UNZIP(rows[2 * i], rows[2 * i + 1], 1);
        }
        UNROLL for (int i = 0; i < LANES; i++) rows[i] = v[i];
    }
}

/* 2^f for |f| <= 1/2, with a relative error under 3e-7. */
INLINE vec exp2_near_zero(vec f) {
    vec p = (f * 1.326473e-3f + 9.671513e-3f) * f + 5.550734e-2f;
    return ((p * f + 0.2402224f) * f + 0.6931470f) * f + 1.0f;
}

/* 2^x for x <= 0. */
INLINE vec exp2_negative(vec x) {
#if LANES == 16
    vec fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT);
    return _mm512_scalef_ps(exp2_near_zero(fraction), x - fraction);
#else
    /* Adding this rounds x and leaves its biased exponent in the lowest bits. */
    const float rounder = 0x1.8p23f + 127;
    x = larger(splat(-127), x);
    vec rounded = x + rounder;
    typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
    return exp2_near_zero(x - (rounded - rounder)) * (vec)((bits)rounded << 23);
#endif
}

INLINE vec square_root(vec x) {
#if LANES == 16
    return _mm512_sqrt_ps(x);
#else
    UNROLL for (int i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
    return x;
#endif
}

INLINE vec magnitude(vec x) { return (vec)((mask)x & INT32_MAX); }

INLINE vec sigmoid(vec x) {
    vec e = exp2_negative(magnitude(x) * -LOG2_E);
    return choose(x < 0, e, splat(1)) / (1 + e);
}

INLINE vec silu(vec x) { return x * sigmoid(x); }

INLINE vec silu_slope(vec x) {
    vec s = sigmoid(x);
    return s * (1 + x * (1 - s));
}

/* max(x, 0) + log(1 + e), with e = exp(-|x|) and log(1 + e) = 2 atanh(e / (2 + e)). */
INLINE vec softplus(vec x) {
    vec e = exp2_negative(magnitude(x) * -LOG2_E);
    vec s = e / (2 + e), square = s * s, series = splat(2.0f / 13);
    UNROLL for (int n = 11; n > 0; n -= 2) series = series * square + 2.0f / n;
    return larger(splat(0), x) + s * series;
}
