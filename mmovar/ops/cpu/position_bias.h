/* Swin's relative position bias, laid out for attention with a query in each lane. */
#pragma once
#include "functions.h"

/* The score of a key that gets no weight. */
#define HIDDEN -1e30f

/* Spread the table [rows, heads] to [heads, pairs], in powers of 2. An offset of -1 hides a key. */
static void spread_bias(const float *table, int64_t heads, const int32_t *offsets, int64_t pairs,
                        vec *bias) {
    for (int64_t head = 0; head < heads; head++)
        for (int64_t i = 0; i < pairs * LANES; i++)
            ((float *)(bias + head * pairs))[i] =
                offsets[i] < 0 ? HIDDEN : table[offsets[i] * heads + head] * LOG2_E;
}
