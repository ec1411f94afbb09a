/* A whole Swin block. An item is a frame, which stays in cache throughout.

   The frame's patches are sorted into groups whose members all see each other, so attention is two
   small products with no mask. The bias of k moves all of a query's scores alike, and that of v is
   added afterwards. So a key that is padding scores only its position bias, and has no value. */
#include "job.h"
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
    float *out; /* the result, or the gradient of x */
    const float *grad;
    vec *sums;
    int64_t sums_per_part;
} Swin;

/* Frames share a tile, up to this many patches, so that fewer lanes are spare. */
#define TILE_PATCHES 400

INLINE int64_t tile_frames(const Swin a) {
    return a.patches < TILE_PATCHES ? TILE_PATCHES / a.patches : 1;
}

INLINE int64_t tile_stride(const Swin a) {
    return spread_stride(vectors_for(tile_frames(a) * a.patches));
}

/* The score of a key that gets no weight. */
#define HIDDEN -1e30f

/* Spread the table [rows, heads] to [heads, pairs], in powers of 2. */
static void spread_bias(const Swin a, vec *bias) {
    for (int64_t head = 0; head < a.heads; head++)
        for (int64_t i = 0; i < a.pairs * LANES; i++)
            ((float *)(bias + head * a.pairs))[i] = a.table[a.offsets[i] * a.heads + head] * LOG2_E;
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

/* For a panel of one head's queries in a group, at which `qkv` starts, give the scaled queries, the
   softmax's numerators, and 1 / their sums. */
INLINE void weigh_keys(const Swin a, const Group group, int64_t head, Tile qkv, vec *bias,
                       int64_t first, int64_t count, Tile scaled, Tile scores, vec *shares) {
    const int64_t depth = a.channels / a.heads;
    const float scale = LOG2_E / __builtin_sqrtf(depth), *q_bias = a.qkv_bias + head * depth;
    const Matrix keys = transposed(as_matrix(from_row(qkv, a.channels), depth, group.members));
    const Tile positions = {bias + head * a.pairs + group.first_pair + first,
                            vectors_for(group.members)};
    for (int64_t v = 0; v < count; v++) {
        for (int64_t d = 0; d < depth; d++)
            row_of(scaled, d)[v] = (row_of(qkv, d)[first + v] + q_bias[d]) * scale;
        for (int64_t j = group.members; j < group.keys; j++)
            row_of(scores, j)[v] = row_of(positions, j)[v];
    }
    multiply(scores, keys, scaled, NULL, positions, count);
    for (int64_t v = 0; v < count; v++)
        shares[v] = exponentiate(from_vector(scores, v), group.keys);
}

/* Write what one head's queries in a group attend to. `out` may be where they are. */
APART void attend_group(const Swin a, const Group group, int64_t head, Tile qkv, Tile out,
                        vec *bias, vec *scratch) {
    const int64_t C = a.channels, depth = C / a.heads, c = head * depth;
    qkv = from_lane(from_row(qkv, c), group.begin), out = from_lane(from_row(out, c), group.begin);
    const Matrix values = as_matrix(from_row(qkv, 2 * C), depth, group.members);
    const Tile scaled = take(&scratch, depth, PANEL), blended = scaled, scores = {scratch, PANEL};
    FOR_PANELS(first, count, vectors_for(group.members)) {
        vec shares[PANEL];
        weigh_keys(a, group, head, qkv, bias, first, count, scaled, scores, shares);
        multiply(blended, values, scores, NULL, NO_TILE, count);
        for (int64_t v = 0; v < count; v++) {
            /* The last vector's other lanes belong to what follows the group. */
            const mask own = first_lanes(group.members - (first + v) * LANES);
            for (int64_t d = 0; d < depth; d++) {
                const vec attended = row_of(blended, d)[v] * shares[v] + a.qkv_bias[2 * C + c + d];
                row_of(out, d)[first + v] = choose(own, attended, row_of(out, d)[first + v]);
            }
        }
    }
}

#define FOR_GROUPS(head, frame, g, size)                          \
    for (int64_t head = 0; head < a.heads; head++)                \
        for (int64_t frame = 0; frame < size; frame += a.patches) \
            for (int64_t g = 0; g < a.group_count; g++)

/* Sort `size` patches, from frame `item` on, into `tokens` and z, and let them attend. */
static void attend_frames(const Swin a, int64_t item, int32_t size, int32_t *tokens, Tile z,
                          Tile qkv, Tile out, vec *bias, vec *scratch) {
    const int64_t C = a.channels, P = a.patches, vectors = vectors_for(size);
    const Tile normed = {scratch, PANEL};
    for (int32_t i = 0; i < vectors * LANES; i++)
        tokens[i] = i < size ? i - i % P + a.order[i % P] : -1;
    FOR_PANELS(first, count, vectors) {
        for (int64_t v = first; v < first + count; v++)
            gather(a.x + item * P * C, C, tokens + v * LANES, C, from_vector(z, v));
        normalise_tile(normed, from_vector(z, first), a.norm1, a.norm1_bias, a.eps, C, count);
        multiply(from_vector(qkv, first), dense(a.qkv, 3 * C, C), normed, NULL, NO_TILE, count);
    }
    FOR_GROUPS(head, frame, g, size)
        attend_group(a, a.groups[g], head, from_lane(qkv, frame), from_lane(out, frame), bias,
                     scratch);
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
    const Tile qkv = take(&scratch, 3 * C, tile_stride(a));
    spread_bias(a, bias);
    for (int64_t item = part.begin; item < part.end; item += tile_frames(a)) {
        const int32_t size = least(tile_frames(a), part.end - item) * P;
        attend_frames(a, item, size, tokens, z, qkv, qkv, bias, scratch);
        FOR_PANELS(first, count, vectors_for(size)) {
            project_and_feed(a, from_vector(z, first), from_vector(qkv, first), count, scratch);
            for (int64_t v = first; v < first + count; v++)
                scatter(a.out + item * P * C, C, tokens + v * LANES, C, from_vector(z, v));
        }
    }
}
