/* Attention within windows, read from and written to the grid in place. An item is a frame.

   A tile is up to LANES queries, one to a lane, and the list of keys that any of them sees. The
   softmax then runs down that list, with no sum across lanes.

   qkv comes without its bias, which spares a pass over it. The keys' bias cancels in the softmax,
   and the values' can be added last, since the weights sum to 1. Padding is then all zeros. */
#include "job.h"
#include "position_bias.h"
#include "tiles.h"

typedef struct {
    int64_t patches, channels, heads, table_rows, tiles, pairs, most_keys;
    const int32_t *queries; /* [tiles, LANES]: a patch, or -1 in a spare lane */
    const int32_t *starts;  /* [tiles + 1]: where each tile's keys begin */
    const int32_t *keys;    /* [pairs]: a patch, or `patches` for padding */
    const int32_t *offsets; /* [pairs, LANES]: a row of the table, or -1 if the key is hidden */
    const float *qkv, *shifts, *table;  /* [N, P, 3C], its bias [3C], [table_rows, heads] */
    float *out;                         /* [N, P, C], or the gradient of qkv */
    const float *grad;
    float *shift_sums, *table_sums; /* [parts, 3C], [parts, table_rows, heads] */
} Attention;

INLINE int64_t padded_channels(const Attention a) { return whole_vectors(a.channels); }

INLINE vec dot(const vec *x, const float *row, const int depth) {
    vec sums[2] = {x[0] * row[0], {0}};
    UNROLL for (int d = 1; d < depth; d++) sums[d % 2] += x[d] * row[d];
    return sums[0] + sums[1];
}

/* The softmax's numerators for the head at `column` of the rows. Returns 1 / their sum. */
INLINE vec weigh(const vec *restrict q, const float **rows, int64_t count, int64_t column,
                 const int depth, const vec *bias, vec *restrict weights) {
    vec top = splat(HIDDEN), total = {0};
    for (int64_t j = 0; j < count; j++) {
        weights[j] = bias[j] + dot(q, rows[j] + column, depth);
        top = larger(top, weights[j]);
    }
    for (int64_t j = 0; j < count; j++) total += weights[j] = two_to_the(weights[j] - top);
    return 1 / total;
}

/* out[d] = scale · Σ_j weights[j] · rows[j][column + d] */
INLINE void blend(const vec *weights, const float **rows, int64_t count, int64_t column,
                  const int depth, vec scale, vec *out) {
    for (int first = 0; first < depth; first += LANES) {
        vec sums[LANES] = {{0}};
        for (int64_t j = 0; j < count; j++)
            UNROLL for (int d = 0; d < LANES; d++)
                if (first + d < depth) sums[d] += weights[j] * rows[j][column + first + d];
        UNROLL for (int d = 0; d < LANES; d++)
            if (first + d < depth) out[first + d] = sums[d] * scale;
    }
}

/* Point at the rows of a tile's keys, and return their number. */
INLINE int64_t find_keys(const Attention a, const float *frame, const float *padding, int64_t tile,
                         const float **rows) {
    const int32_t *keys = a.keys + a.starts[tile];
    const int64_t count = a.starts[tile + 1] - a.starts[tile];
    for (int64_t j = 0; j < count; j++)
        rows[j] = keys[j] < a.patches ? frame + keys[j] * 3 * a.channels : padding;
    return count;
}

/* Ask for a tile's share of the next frame, whose rows are read out of order. */
INLINE void prefetch_share(const Attention a, const float *frame, int64_t width, int64_t tile) {
    const int64_t size = a.patches * width, share = size / a.tiles;
    for (int64_t i = 0; i < share; i += 16)
        __builtin_prefetch(frame + size + tile * share + i, 0, 2);
}

INLINE void attend(const Attention a, const Part part, const int depth) {
    const int64_t C = a.channels;
    const float scale = 1 / __builtin_sqrtf(depth);
    vec *bias = part.scratch, *q = bias + a.heads * a.pairs, *out = q + padded_channels(a);
    const float *padding = (float *)(out + padded_channels(a));
    vec *weights = out + 2 * padded_channels(a);
    const float **rows = (const float **)(weights + a.most_keys);
    spread_bias(a.table, a.heads, a.offsets, a.pairs, bias);
    for (int64_t item = part.begin; item < part.end; item++) {
        const float *frame = a.qkv + item * a.patches * 3 * C;
        for (int64_t tile = 0; tile < a.tiles; tile++) {
            const int32_t *queries = a.queries + tile * LANES;
            const int64_t count = find_keys(a, frame, padding, tile, rows);
            prefetch_share(a, frame, 3 * C, tile);
            gather(frame, 3 * C, queries, C, (Tile){q, 1});
            for (int64_t c = 0; c < C; c++) q[c] = (q[c] + a.shifts[c]) * (scale * LOG2_E);
            for (int64_t head = 0, c = 0; head < a.heads; head++, c += depth) {
                const vec *head_bias = bias + head * a.pairs + a.starts[tile];
                vec share = weigh(q + c, rows, count, C + c, depth, head_bias, weights);
                blend(weights, rows, count, 2 * C + c, depth, share, out + c);
            }
            for (int64_t c = 0; c < C; c++) out[c] += a.shifts[2 * C + c];
            scatter(a.out + item * a.patches * C, C, queries, C, (Tile){out, 1});
        }
    }
}

/* rows[j][column + c] += Σ_lanes weights[head of c][j] · x[c] */
INLINE void add_to_keys(const Attention a, const vec *weights, const vec *x, float **rows,
                        int64_t count, int64_t column, const int depth) {
    for (int64_t c = 0; c < a.channels; c += LANES) {
        const int64_t left = a.channels - c;
        vec v[LANES];
        UNROLL for (int i = 0; i < LANES; i++) v[i] = x[c + i];
        if (depth % LANES == 0) {
            /* One head fills the vector, so the sum can run over queries in place of lanes. */
            transpose(v);
            for (int64_t j = 0; j < count; j++)
                *(vec *)(rows[j] + column + c) +=
                    dot(v, (const float *)(weights + c / depth * a.most_keys + j), LANES);
            continue;
        }
        const vec *of_head[LANES];
        UNROLL for (int i = 0; i < LANES; i++)
            of_head[i] = weights + least((c + i) / depth, a.heads - 1) * a.most_keys;
        for (int64_t j = 0; j < count; j++) {
            vec products[LANES];
            UNROLL for (int i = 0; i < LANES; i++) products[i] = of_head[i][j] * v[i];
            float *to = rows[j] + column + c;
            store(to, load(to, left) + sum_each(products), left);
        }
    }
}

INLINE void attend_backward(const Attention a, const Part part, const int depth) {
    const int64_t C = a.channels, size = a.patches * 3 * C;
    const float scale = 1 / __builtin_sqrtf(depth);
    vec *bias = part.scratch, *grad_bias = bias + a.heads * a.pairs;
    vec *q = grad_bias + a.heads * a.pairs, *grad = q + padded_channels(a);
    vec *grad_q = grad + padded_channels(a), *grad_shifts = grad_q + padded_channels(a);
    const float *padding = (float *)(grad_shifts + 3 * C);
    float *discarded = (float *)(grad_shifts + 4 * C);
    vec *weights = grad_shifts + 5 * C;
    vec *grad_scores = weights + a.heads * a.most_keys;
    const float **rows = (const float **)(grad_scores + a.heads * a.most_keys);
    float **grad_rows = (float **)(rows + a.most_keys);
    spread_bias(a.table, a.heads, a.offsets, a.pairs, bias);
    for (int64_t item = part.begin; item < part.end; item++) {
        const float *frame = a.qkv + item * size, *grad_out = a.grad + item * a.patches * C;
        float *grad_frame = memset(a.out + item * size, 0, size * sizeof(float));
        for (int64_t tile = 0; tile < a.tiles; tile++) {
            const int32_t *queries = a.queries + tile * LANES;
            const int64_t count = find_keys(a, frame, padding, tile, rows);
            for (int64_t j = 0; j < count; j++)
                grad_rows[j] = rows[j] == padding ? discarded : grad_frame + (rows[j] - frame);
            prefetch_share(a, frame, 3 * C, tile);
            gather(frame, 3 * C, queries, C, (Tile){q, 1});
            for (int64_t c = 0; c < C; c++) q[c] = (q[c] + a.shifts[c]) * (scale * LOG2_E);
            gather(grad_out, C, queries, C, (Tile){grad, 1});
            for (int64_t head = 0, c = 0; head < a.heads; head++, c += depth) {
                const int64_t first = head * a.pairs + a.starts[tile];
                vec *restrict p = weights + head * a.most_keys;
                vec *restrict grad_s = grad_scores + head * a.most_keys;
                vec share = weigh(q + c, rows, count, C + c, depth, bias + first, p), mean = {0};
                for (int64_t j = 0; j < count; j++) {
                    vec weight = p[j] * share, grad_p = dot(grad + c, rows[j] + 2 * C + c, depth);
                    p[j] = weight;
                    grad_s[j] = grad_p;
                    mean += weight * grad_p;
                }
                for (int64_t j = 0; j < count; j++)
                    grad_bias[first + j] += grad_s[j] = p[j] * (grad_s[j] - mean);
                blend(grad_s, rows, count, C + c, depth, splat(scale), grad_q + c);
            }
            for (int64_t c = 0; c < C; c++) {
                q[c] *= LN_2;
                grad_shifts[c] += grad_q[c];
                grad_shifts[2 * C + c] += grad[c];
            }
            scatter(grad_frame, 3 * C, queries, C, (Tile){grad_q, 1});
            add_to_keys(a, grad_scores, q, grad_rows, count, C, depth);
            add_to_keys(a, weights, grad, grad_rows, count, 2 * C, depth);
        }
    }
    for (int64_t i = 0; i < 3 * C * LANES; i++)
        a.shift_sums[part.index * 3 * C + i / LANES] += ((float *)grad_shifts)[i];
    float *table_sums = a.table_sums + part.index * a.table_rows * a.heads;
    for (int64_t i = 0; i < a.pairs * LANES; i++)
        for (int64_t head = 0; head < a.heads && a.offsets[i] >= 0; head++)
            table_sums[a.offsets[i] * a.heads + head] += ((float *)(grad_bias + head * a.pairs))[i];
}

/* With a head's depth known to the compiler, its sums stay in registers. */
#define FOR_DEPTH(function)                                \
    switch (a.channels / a.heads) {                        \
    case 4: function(a, part, 4); break;                   \
    case 8: function(a, part, 8); break;                   \
    case 16: function(a, part, 16); break;                 \
    default: function(a, part, a.channels / a.heads);      \
    }

KERNEL(attention_forward, Attention, a.heads * a.pairs + 3 * padded_channels(a) + 2 * a.most_keys) {
    FOR_DEPTH(attend)
}

KERNEL(attention_backward, Attention,
       2 * a.heads * (a.pairs + a.most_keys) + 8 * padded_channels(a) + a.most_keys) {
    FOR_DEPTH(attend_backward)
}
