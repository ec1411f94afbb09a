/* Gradients of what tiles.h computes.

   A matrix's gradient is summed in a tile whose lanes are its columns. A vector's is summed lane by
   lane, with a row for each entry, and the caller adds up the lanes. */
#pragma once
#include "tiles.h"

/* Give each lane of x a row of its own, in which any lanes beyond `rows` are zeros. */
APART Tile turn(vec *room, Tile x, int64_t rows, int64_t vectors) {
    const Tile out = {room, vectors_for(rows)};
    for (int64_t first = 0; first < rows; first += LANES)
        for (int64_t v = 0; v < vectors; v++) {
            vec block[LANES];
            UNROLL for (int i = 0; i < LANES; i++)
                block[i] = first + i < rows ? row_of(x, first + i)[v] : splat(0);
            transpose(block);
            UNROLL for (int i = 0; i < LANES; i++)
                row_of(out, v * LANES + i)[first / LANES] = block[i];
        }
    return out;
}

INLINE void add_to_bias(vec *sums, Tile grad, int64_t rows, int64_t vectors) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t v = 0; v < vectors; v++) sums[row] += row_of(grad, row)[v];
}

/* For out = w·x: add to the gradient of w, and set any grad_x, which may be x, to wᵀ·grad + addend.
   `room` holds PANEL · whole_vectors(w.columns) vectors. */
static void multiply_backward(Tile grad_x, vec *sums, const Matrix w, Tile x, Tile grad,
                              Tile addend, int64_t vectors, vec *room) {
    const Tile grad_w = {sums, vectors_for(w.columns)};
    FOR_PANELS(first, count, vectors) {
        const Tile tokens = turn(room, from_vector(x, first), w.columns, count);
        const Matrix grads = as_matrix(from_vector(grad, first), w.rows, count * LANES);
        multiply(grad_w, grads, tokens, NULL, grad_w, grad_w.stride);
    }
    if (grad_x.at) multiply(grad_x, transposed(w), grad, NULL, addend, vectors);
}

/* Add to grad_x, and to the sums of the weight and, for LayerNorm, of the bias. */
INLINE void normalise_backward(Tile grad_x, Tile x, Tile grad, const float *weight, vec *sums,
                               vec *bias_sums, float eps, int64_t channels, int64_t vectors) {
    if (bias_sums) add_to_bias(bias_sums, grad, channels, vectors);
    for (; vectors > 0; vectors--, grad_x.at++, x.at++, grad.at++) {
        const vec mean = bias_sums ? moment(x, channels, splat(0), 0) : splat(0);
        const vec scale = 1 / square_root(moment(x, channels, mean, 1) + eps);
        vec shift = {0}, stretch = {0};
        for (int64_t c = 0; c < channels; c++) {
            const vec along = *row_of(grad, c) * (*row_of(x, c) - mean) * scale;
            sums[c] += along;
            stretch += along * weight[c];
            if (bias_sums) shift += *row_of(grad, c) * weight[c];
        }
        shift /= (float)channels, stretch *= scale / (float)channels;
        for (int64_t c = 0; c < channels; c++)
            *row_of(grad_x, c) +=
                scale * (*row_of(grad, c) * weight[c] - shift - (*row_of(x, c) - mean) * stretch);
    }
}

/* Cut a gradient's room from a part's sums. A vector has no columns. */
INLINE vec *take_sums(vec **sums, int64_t rows, int64_t columns) {
    return take(sums, rows, columns ? vectors_for(columns) : 1).at;
}
