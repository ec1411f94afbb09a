/* The gradients of swin_block.c, which runs a frame's block again while it is in cache. */
#include "gradients.h"

typedef struct {
    vec *positions, *norm1, *norm1_bias, *qkv, *qkv_bias, *proj, *proj_bias;
    vec *norm2, *norm2_bias, *fc1, *fc1_bias, *fc2, *fc2_bias;
} SwinSums;

/* Add one head's gradients in a group to `grad_qkv`, given that of what it attended to. */
APART void attend_backward(const Swin a, const Group group, int64_t head, Tile qkv, Tile grad,
                           Tile grad_qkv, vec *bias, vec *bias_sums, vec *scratch) {
    const int64_t C = a.channels, depth = C / a.heads, members = group.members;
    const int64_t vectors = vectors_for(members), pairs = head * a.pairs + group.first_pair;
    qkv = from_lane(from_row(qkv, head * depth), group.begin);
    grad = from_lane(from_row(grad, head * depth), group.begin);
    grad_qkv = from_lane(from_row(grad_qkv, head * depth), group.begin);
    const Matrix keys = as_matrix(from_row(qkv, C), depth, members);
    const Matrix values = as_matrix(from_row(qkv, 2 * C), depth, members);
    const Tile grad_keys = from_row(grad_qkv, C), grad_values = from_row(grad_qkv, 2 * C);
    const Tile scaled = take(&scratch, depth, PANEL), grad_out = take(&scratch, depth, PANEL);
    const Tile weights = take(&scratch, group.keys + CHAINS, PANEL);
    const Tile grad_scores = take(&scratch, group.keys, PANEL);
    const float scale = 1 / __builtin_sqrtf(depth);
    FOR_PANELS(first, count, vectors) {
        vec shares[PANEL];
        weigh_keys(a, group, head, qkv, bias, first, count, scaled, weights, shares);
        for (int64_t v = 0; v < count; v++) {
            const mask own = first_lanes(members - (first + v) * LANES);
            for (int64_t d = 0; d < depth; d++) {
                row_of(grad_out, d)[v] = choose(own, row_of(grad, d)[first + v], splat(0));
                row_of(scaled, d)[v] *= LN_2 / scale;
            }
            for (int64_t j = members; j < group.keys; j++) row_of(grad_scores, j)[v] = splat(0);
        }
        multiply(grad_scores, transposed(values), grad_out, NULL, NO_TILE, count);
        for (int64_t v = 0; v < count; v++) {
            vec mean = {0}, *sums = bias_sums + pairs + first + v;
            for (int64_t j = 0; j < group.keys; j++)
                mean += (row_of(weights, j)[v] *= shares[v]) * row_of(grad_scores, j)[v];
            for (int64_t j = 0; j < group.keys; j++) {
                const vec score = row_of(weights, j)[v] * (row_of(grad_scores, j)[v] - mean);
                sums[j * vectors] += score;
                row_of(grad_scores, j)[v] = score * scale;
            }
        }
        /* Lanes that belong to what follows the group gain only zeros. */
        const int64_t queries = least(count * LANES, members - first * LANES);
        const Tile grad_q = from_vector(grad_qkv, first);
        multiply(grad_q, keys, grad_scores, NULL, grad_q, count);
        multiply(grad_keys, as_matrix(scaled, depth, queries),
                 turn(scratch, grad_scores, members, count), NULL, grad_keys, vectors);
        multiply(grad_values, as_matrix(grad_out, depth, queries),
                 turn(scratch, weights, members, count), NULL, grad_values, vectors);
    }
}

/* Take one panel's `grad` back through the MLP, and replace `attended` with its gradient. */
APART void project_and_feed_backward(const Swin a, const SwinSums *sums, Tile x, Tile attended,
                                     Tile grad, int64_t count, vec *scratch) {
    const int64_t C = a.channels, H = a.hidden;
    const Tile z = take(&scratch, C, count), normed = take(&scratch, C, count);
    const Tile hidden = take(&scratch, H, count), slopes = take(&scratch, H, count);
    const Matrix proj = dense(a.proj, C, C), fc1 = dense(a.fc1, H, C), fc2 = dense(a.fc2, C, H);
    multiply(z, proj, attended, a.proj_bias, x, count);
    normalise_tile(normed, z, a.norm2, a.norm2_bias, a.eps, C, count);
    multiply(hidden, fc1, normed, a.fc1_bias, NO_TILE, count);
    memcpy(slopes.at, hidden.at, H * count * sizeof(vec));
    apply(gelu_each, hidden.at, H * count);
    apply(gelu_slope_each, slopes.at, H * count);

    add_to_bias(sums->fc2_bias, grad, C, count);
    multiply_backward(hidden, sums->fc2, fc2, hidden, grad, NO_TILE, count, scratch);
    for (int64_t i = 0; i < H * count; i++) hidden.at[i] *= slopes.at[i];
    add_to_bias(sums->fc1_bias, hidden, H, count);
    multiply_backward(normed, sums->fc1, fc1, normed, hidden, NO_TILE, count, scratch);
    normalise_backward(grad, z, normed, a.norm2, sums->norm2, sums->norm2_bias, a.eps, C, count);
    add_to_bias(sums->proj_bias, grad, C, count);
    multiply_backward(attended, sums->proj, proj, attended, grad, NO_TILE, count, scratch);
    add_to_bias(sums->qkv_bias + 2 * C, attended, C, count);
}

KERNEL(swin_block_backward, Swin,
       a.heads * a.pairs + (2 * whole_vectors(a.channels) + 7 * a.channels + 1) * tile_stride(a) +
           3 * (a.channels + a.hidden + a.most_keys + 2 * LANES) * PANEL + a.channels * PANEL) {
    const int64_t C = a.channels, H = a.hidden, P = a.patches, stride = tile_stride(a);
    vec *scratch = part.scratch, *bias = take(&scratch, a.heads, a.pairs).at;
    int32_t *tokens = (int32_t *)take(&scratch, 1, stride).at;
    const Tile x = take(&scratch, whole_vectors(C), stride);
    const Tile grad = take(&scratch, whole_vectors(C), stride);
    const Tile qkv = take(&scratch, 3 * C, stride), attended = take(&scratch, C, stride);
    const Tile grad_qkv = take(&scratch, 3 * C, stride), normed = take(&scratch, C, PANEL);
    vec *own = a.sums + part.index * a.sums_per_part;
    SwinSums sums = {take_sums(&own, a.heads * a.pairs, 0)};
    sums.norm1 = take_sums(&own, C, 0), sums.norm1_bias = take_sums(&own, C, 0);
    sums.qkv = take_sums(&own, 3 * C, C), sums.qkv_bias = take_sums(&own, 3 * C, 0);
    sums.proj = take_sums(&own, C, C), sums.proj_bias = take_sums(&own, C, 0);
    sums.norm2 = take_sums(&own, C, 0), sums.norm2_bias = take_sums(&own, C, 0);
    sums.fc1 = take_sums(&own, H, C), sums.fc1_bias = take_sums(&own, H, 0);
    sums.fc2 = take_sums(&own, C, H), sums.fc2_bias = take_sums(&own, C, 0);
    spread_bias(a, bias);
    for (int64_t item = part.begin; item < part.end; item += tile_frames(a)) {
        const int32_t size = least(tile_frames(a), part.end - item) * P;
        const int64_t vectors = vectors_for(size);
        attend_frames(a, item, size, tokens, x, qkv, attended, bias, scratch);
        FOR_PANELS(first, count, vectors) {
            for (int64_t v = first; v < first + count; v++)
                gather(a.grad + item * P * C, C, tokens + v * LANES, C, from_vector(grad, v));
            project_and_feed_backward(a, &sums, from_vector(x, first), from_vector(attended, first),
                                      from_vector(grad, first), count, scratch);
        }
        memset(grad_qkv.at, 0, 3 * C * stride * sizeof(vec));
        FOR_GROUPS(head, frame, g, size)
            attend_backward(a, a.groups[g], head, from_lane(qkv, frame), from_lane(attended, frame),
                            from_lane(grad_qkv, frame), bias, sums.positions, scratch);
        FOR_PANELS(first, count, vectors) {
            const Tile z = from_vector(x, first), grads = from_vector(grad_qkv, first);
            normalise_tile(normed, z, a.norm1, a.norm1_bias, a.eps, C, count);
            add_to_bias(sums.qkv_bias, grads, C, count);
            multiply_backward(normed, sums.qkv, dense(a.qkv, 3 * C, C), normed, grads, NO_TILE,
                              count, scratch);
            normalise_backward(from_vector(grad, first), z, normed, a.norm1, sums.norm1,
                               sums.norm1_bias, a.eps, C, count);
            for (int64_t v = first; v < first + count; v++)
                scatter(a.out + item * P * C, C, tokens + v * LANES, C, from_vector(grad, v));
        }
    }
}
