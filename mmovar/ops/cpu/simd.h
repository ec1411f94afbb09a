/* Vectors as wide as the processor's, in the dialect that GCC and Clang share. */
#pragma once
#include <stdint.h>
#include <string.h>
#if defined(__SSE__)
#include <immintrin.h>
#endif

#define QUAD(f, k, l) f(l, k), f((l + 1), k), f((l + 2), k), f((l + 3), k)
#if defined(__AVX512DQ__)
#define INSTRUCTIONS "AVX-512"
#define LANES 16
#define EACH_LANE(f, k) QUAD(f, k, 0), QUAD(f, k, 4), QUAD(f, k, 8), QUAD(f, k, 12)
#define X86(name) _mm512_##name##_ps
#elif defined(__AVX2__)
#define INSTRUCTIONS "AVX2"
#define LANES 8
#define EACH_LANE(f, k) QUAD(f, k, 0), QUAD(f, k, 4)
#define X86(name) _mm256_##name##_ps
#else
#define LANES 4
#define EACH_LANE(f, k) QUAD(f, k, 0)
#if defined(__SSE__)
#define INSTRUCTIONS "SSE"
#define X86(name) _mm_##name##_ps
#else
#define INSTRUCTIONS "generic vectors"
#endif
#endif

#define INLINE static inline __attribute__((always_inline))
/* For a hot loop that should have the registers to itself. */
#define APART static __attribute__((noinline))
#define UNROLL _Pragma("GCC unroll 16")

/* A vec may lie anywhere that a float may. */
typedef float vec __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));

/* Lane l of the result is lane from(l, k) of a and b laid end to end. */
#if defined(__clang__)
#define SHUFFLE(a, b, from, k) __builtin_shufflevector(a, b, EACH_LANE(from, k))
#else
#define SHUFFLE(a, b, from, k) __builtin_shuffle(a, b, (mask){EACH_LANE(from, k)})
#endif
#define OTHER_LANES(l, first) (2 * l + first)
#define OTHER_LANES_IN_QUAD(l, first) (l / 4 * 4 + l % 2 * 2 + first + l % 4 / 2 * LANES)
#define OTHER_QUADS(l, first) (l / 4 * 8 + first * 4 + l % 4)

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t vectors_for(int64_t floats) { return (floats + LANES - 1) / LANES; }
INLINE vec splat(float x) { return x - (vec){0}; }
INLINE vec choose(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }
INLINE mask first_lanes(int32_t count) { return (mask){EACH_LANE(OTHER_LANES, 0)} < 2 * count; }

/* These give b if either is not a number. */
#if defined(X86)
INLINE vec larger(vec a, vec b) { return X86(max)(a, b); }
INLINE vec smaller(vec a, vec b) { return X86(min)(a, b); }
#else
INLINE vec larger(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec smaller(vec a, vec b) { return choose(a < b, a, b); }
#endif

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
        v[i] = SHUFFLE(a, b, OTHER_LANES, 0) + SHUFFLE(a, b, OTHER_LANES, 1);
    }
    return v[LANES - 2];
}

/* Deal the lanes of each pair of rows to a row in the first half and one in the second. */
#define DEAL(rows, from)                                                        \
    {                                                                           \
        vec v[LANES];                                                           \
        UNROLL for (int i = 0; i < LANES / 2; i++) {                            \
            v[i] = SHUFFLE(rows[2 * i], rows[2 * i + 1], from, 0);              \
            v[i + LANES / 2] = SHUFFLE(rows[2 * i], rows[2 * i + 1], from, 1);  \
        }                                                                       \
        UNROLL for (int i = 0; i < LANES; i++) rows[i] = v[i];                  \
    }

/* Moving lanes within fours, or whole fours, takes one instruction. Other shuffles take several. */
INLINE void transpose(vec *rows) {
    UNROLL for (int round = 0; round < 2; round++) DEAL(rows, OTHER_LANES_IN_QUAD)
    UNROLL for (int round = 2; round < __builtin_ctz(LANES); round++) DEAL(rows, OTHER_QUADS)
}

INLINE vec square_root(vec x) {
#if defined(X86)
    return X86(sqrt)(x);
#else
    UNROLL for (int i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
    return x;
#endif
}

INLINE vec magnitude(vec x) { return (vec)((mask)x & INT32_MAX); }
