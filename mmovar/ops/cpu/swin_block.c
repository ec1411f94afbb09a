/* A whole Swin block, forwards only. An item is a frame, which stays in cache throughout.

   The frame's patches are sorted into groups whose members all see each other, so attention is two
   small products with no mask. The biases of k and v are treated as in attention.c, so a key that
   is padding scores only its position bias, and has no value. */
#include "job.h"
#include "position_bias.h"
#include "tiles.h"

typedef struct {
    int32_t begin, members; /* a run of the sorted patches */
    int32_t keys;           /* the members, then any padding that they see */
    int32_t first_pair;
} Group;

typedef struct {
    int64_t patches, channels, hidden, heads, group_count, pairs, most_keys;
    const int32_t *order; /* [P]: the sorted patches */
    const Group *groups;
    const int32_t *offsets; /* [pairs, LANES]: rows of the table, [keys, members] for a group */
    double eps;
    const float *x; /* [N, P, C] */
    const float *table, *norm1, *norm1_bias, *qkv, *qkv_bias, *proj, *proj_bias; /* SwinWeights */
    const float *norm2, *norm2_bias, *fc1, *fc1_bias, *fc2, *fc2_bias;
    float *out;
} Swin;

/* Frames share a tile, up to this many patches, so that fewer lanes are spare. */
#define TILE_PATCHES 400

INLINE int64_t tile_frames(const Swin a) {
    return a.patches < TILE_PATCHES ? TILE_PATCHES / a.patches : 1;
}

INLINE int64_t tile_stride(const Swin a) {
    return spread_stride(vectors_for(tile_frames(a) * a.patches));
}

/* Turn scores into the softmax's numerators, and return 1 / their sum. Needs CHAINS spare rows. */
INLINE vec exponentiate(Tile scores, int64_t keys) {
    const int n = CHAINS;
    vec x[CHAINS], top = splat(HIDDEN), total = {0};
    EACH x[i] = *row_of(scores, keys + i) = top;
    for (int64_t j = 0; j < keys; j += n) EACH x[i] = larger(x[i], *row_of(scores, j + i));
    EACH top = larger(top, x[i]);
    for (int64_t j = 0; j < keys; j += n) {
        EACH x[i] = *row_of(scores, j + i) - top;
        two_to_the_each(x, n);
        EACH total += *row_of(scores, j + i) = x[i];
    }
    return 1 / total;
}

/* Replace one head's queries in a group with what they attend to. */
APART void attend_group(const Swin a, const Group group, int64_t head, Tile qkv, vec *bias,
                        vec *scratch) {
    const int64_t C = a.channels, depth = C / a.heads, c = head * depth;
    const int64_t vectors = vectors_for(group.members), stride = qkv.stride * LANES;
    const float scale = LOG2_E / __builtin_sqrtf(depth);
    qkv = from_lane(from_row(qkv, c), group.begin);
    const Matrix keys = {(float *)row_of(qkv, C), group.members, depth, 1, stride};
    const Matrix values = {(float *)row_of(qkv, 2 * C), depth, group.members, stride, 1};
    const Tile scaled = take(&scratch, depth, PANEL), blended = scaled, scores = {scratch, PANEL};
    FOR_PANELS(first, count, vectors) {
        const Tile q = from_vector(qkv, first);
        const Tile positions = {bias + head * a.pairs + group.first_pair + first, vectors};
        for (int64_t v = 0; v < count; v++) {
            for (int64_t d = 0; d < depth; d++)
                row_of(scaled, d)[v] = (row_of(q, d)[v] + a.qkv_bias[c + d]) * scale;
            for (int64_t j = group.members; j < group.keys; j++)
                row_of(scores, j)[v] = row_of(positions, j)[v];
        }
        multiply(scores, keys, scaled, NULL, positions, count);
        vec shares[PANEL];
        for (int64_t v = 0; v < count; v++)
            shares[v] = exponentiate(from_vector(scores, v), group.keys);
        multiply(blended, values, scores, NULL, NO_TILE, count);
        for (int64_t v = 0; v < count; v++) {
            /* The last vector's other lanes belong to what follows the group. */
            const mask own = first_lanes(group.members - (first + v) * LANES);
            for (int64_t d = 0; d < depth; d++) {
                const vec attended = row_of(blended, d)[v] * shares[v] + a.qkv_bias[2 * C + c + d];
                row_of(q, d)[v] = choose(own, attended, row_of(q, d)[v]);
            }
        }
    }
}

/* Add the attention's projection to one panel of z, and then the MLP's result. */
APART void project_and_feed(const Swin a, Tile z, Tile attended, int64_t count, vec *scratch) {
    const int64_t C = a.channels;
    const Tile normed = take(&scratch, C, count), hidden = take(&scratch, a.hidden, count);
    multiply(z, dense(a.proj, C, C), attended, a.proj_bias, z, count);
    normalise_tile(normed, z, a.norm2, a.norm2_bias, a.eps, C, count);
    multiply(hidden, dense(a.fc1, a.hidden, C), normed, a.fc1_bias, NO_TILE, count);
    apply(gelu_each, hidden.at, a.hidden * count);
    multiply(z, dense(a.fc2, C, a.hidden), hidden, a.fc2_bias, z, count);
}

KERNEL(swin_block, Swin,
       a.heads * a.pairs + (whole_vectors(a.channels) + 3 * a.channels + 1) * tile_stride(a) +
           (a.channels + a.hidden + a.most_keys + CHAINS) * PANEL) {
    const int64_t C = a.channels, P = a.patches;
    vec *scratch = part.scratch, *bias = take(&scratch, a.heads, a.pairs).at;
    int32_t *tokens = (int32_t *)take(&scratch, 1, tile_stride(a)).at;
    const Tile z = take(&scratch, whole_vectors(C), tile_stride(a));
    const Tile qkv = take(&scratch, 3 * C, tile_stride(a)), normed = {scratch, PANEL};
    spread_bias(a.table, a.heads, a.offsets, a.pairs, bias);
    for (int64_t item = part.begin; item < part.end; item += tile_frames(a)) {
        const int32_t size = least(tile_frames(a), part.end - item) * P;
        const int64_t vectors = vectors_for(size);
        for (int32_t i = 0; i < vectors * LANES; i++)
            tokens[i] = i < size ? i - i % P + a.order[i % P] : -1;
        FOR_PANELS(first, count, vectors) {
            for (int64_t v = first; v < first + count; v++)
                gather(a.x + item * P * C, C, tokens + v * LANES, C, from_vector(z, v));
            normalise_tile(normed, from_vector(z, first), a.norm1, a.norm1_bias, a.eps, C, count);
            multiply(from_vector(qkv, first), dense(a.qkv, 3 * C, C), normed, NULL, NO_TILE, count);
        }
        for (int64_t head = 0; head < a.heads; head++)
            for (int64_t frame = 0; frame < size; frame += P)
                for (int64_t g = 0; g < a.group_count; g++)
                    attend_group(a, a.groups[g], head, from_lane(qkv, frame), bias, scratch);
        FOR_PANELS(first, count, vectors) {
            project_and_feed(a, from_vector(z, first), from_vector(qkv, first), count, scratch);
            for (int64_t v = first; v < first + count; v++)
                scatter(a.out + item * P * C, C, tokens + v * LANES, C, from_vector(z, v));
        }
    }
}
