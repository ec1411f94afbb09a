/* Tiles: tokens lie one to a lane, with a row of vectors for each channel.

   Sums over channels then never cross lanes, any number of channels fits, and a product reads its
   weights one float at a time from where PyTorch keeps them, so nothing is packed or cached. */
#pragma once
#include "simd.h"

/* A product takes this many vectors and rows at once, so that its sums fill 12 registers. */
#define PANEL 3
#define PANEL_ROWS 4

typedef struct {
    vec *at;
    int64_t stride;
} Tile;

/* Entry (i, j) lies at i·row_stride + j·column_stride. */
typedef struct {
    const float *at;
    int64_t rows, columns, row_stride, column_stride;
} Matrix;

#define NO_TILE ((Tile){0})

INLINE int64_t whole_vectors(int64_t floats) { return vectors_for(floats) * LANES; }
INLINE vec *row_of(Tile tile, int64_t row) { return tile.at + row * tile.stride; }
INLINE Tile from_row(Tile tile, int64_t row) { return (Tile){row_of(tile, row), tile.stride}; }
INLINE Tile from_vector(Tile tile, int64_t v) { return (Tile){tile.at + v, tile.stride}; }

INLINE Tile from_lane(Tile tile, int64_t l) {
    return (Tile){(vec *)((float *)tile.at + l), tile.stride};
}

INLINE Matrix dense(const float *at, int64_t rows, int64_t columns) {
    return (Matrix){at, rows, columns, columns, 1};
}

INLINE Matrix transposed(Matrix w) {
    return (Matrix){w.at, w.columns, w.rows, w.column_stride, w.row_stride};
}

/* A tile's rows, with their first lanes as columns. */
INLINE Matrix as_matrix(Tile tile, int64_t rows, int64_t columns) {
    return (Matrix){(float *)tile.at, rows, columns, tile.stride * LANES, 1};
}

/* An odd stride spreads a tile's rows over the cache's sets. */
INLINE int64_t spread_stride(int64_t vectors) { return vectors | 1; }

/* Cut a tile from scratch memory. */
INLINE Tile take(vec **scratch, int64_t rows, int64_t stride) {
    *scratch += rows * stride;
    return (Tile){*scratch - rows * stride, stride};
}

/* Turn LANES of the rows into a tile's first vectors, for a whole number of vectors of channels.
   A token of -1 is a spare lane, and gets zeros. */
static void gather(const float *rows, int64_t stride, const int32_t *tokens, int64_t channels,
                   Tile out) {
    for (int64_t c = 0; c < channels; c += LANES) {
        vec v[LANES];
        UNROLL for (int i = 0; i < LANES; i++)
            v[i] = tokens[i] < 0 ? splat(0) : load(rows + tokens[i] * stride + c, channels - c);
        transpose(v);
        UNROLL for (int i = 0; i < LANES; i++) *row_of(out, c + i) = v[i];
    }
}

static void scatter(float *rows, int64_t stride, const int32_t *tokens, int64_t channels, Tile in) {
    for (int64_t c = 0; c < channels; c += LANES) {
        vec v[LANES];
        UNROLL for (int i = 0; i < LANES; i++) v[i] = *row_of(in, c + i);
        transpose(v);
        UNROLL for (int i = 0; i < LANES; i++)
            if (tokens[i] >= 0) store(rows + tokens[i] * stride + c, v[i], channels - c);
    }
}

/* The vectors to take next. One alone has too few sums to keep the processor busy. */
INLINE int64_t next_panel(int64_t left) { return left == PANEL + 1 ? 2 : least(PANEL, left); }

#define FOR_PANELS(first, count, vectors) \
    for (int64_t first = 0, count; (count = next_panel((vectors) - first)); first += count)

INLINE void multiply_panel(Tile out, const Matrix w, Tile x, const float *bias, Tile addend,
                           const int vectors) {
    for (int64_t first = 0; first < w.rows; first += PANEL_ROWS) {
        /* The last row stands in for any beyond it, and so is written more than once. */
#define ROW least(first + i, w.rows - 1)
#define EACH_SUM \
    UNROLL for (int i = 0; i < PANEL_ROWS; i++) UNROLL for (int v = 0; v < vectors; v++)
        vec sums[PANEL_ROWS][PANEL];
        EACH_SUM sums[i][v] = splat(bias ? bias[ROW] : 0);
        _Pragma("GCC unroll 4") for (int64_t j = 0; j < w.columns; j++)
            EACH_SUM sums[i][v] += w.at[ROW * w.row_stride + j * w.column_stride] * row_of(x, j)[v];
        if (addend.at) EACH_SUM sums[i][v] += row_of(addend, ROW)[v];
        EACH_SUM row_of(out, ROW)[v] = sums[i][v];
#undef EACH_SUM
#undef ROW
    }
}

/* out = w·x + bias + addend. Either of the last two may be missing, and the addend may be out. */
APART void multiply(Tile out, const Matrix w, Tile x, const float *bias, Tile addend,
                    int64_t vectors) {
    FOR_PANELS(first, count, vectors) {
        if (count == PANEL) multiply_panel(out, w, x, bias, addend, PANEL);
        else if (count == 2) multiply_panel(out, w, x, bias, addend, 2);
        else multiply_panel(out, w, x, bias, addend, 1);
        out.at += count, x.at += count;
        if (addend.at) addend.at += count;
    }
}

/* The mean over channels of x - centre, or of its square. Four sums take turns, so none waits. */
INLINE vec moment(Tile x, int64_t channels, vec centre, const int squared) {
    vec a = {0}, b = {0}, c = {0}, d = {0};
    _Pragma("GCC unroll 4") for (int64_t row = 0; row < channels; row++) {
        const vec deviation = *row_of(x, row) - centre;
        const vec sum = a + (squared ? deviation * deviation : deviation);
        a = b, b = c, c = d, d = sum;
    }
    return (a + b + c + d) * (1.0f / channels);
}

/* LayerNorm, or without a bias RMSNorm. */
INLINE void normalise_tile(Tile out, Tile x, const float *weight, const float *bias, float eps,
                           int64_t channels, int64_t vectors) {
    for (; vectors > 0; vectors--, out.at++, x.at++) {
        const vec mean = bias ? moment(x, channels, splat(0), 0) : splat(0);
        const vec scale = 1 / square_root(moment(x, channels, mean, 1) + eps);
        _Pragma("GCC unroll 4") for (int64_t c = 0; c < channels; c++) {
            const vec scaled = (*row_of(x, c) - mean) * scale * weight[c];
            *row_of(out, c) = bias ? scaled + bias[c] : scaled;
        }
    }
}
