/* A convolution from one channel to many, forwards only. An item is a map.

   Here a vector holds channels, and the pixels' neighbourhoods take the place of a product's
   weights, so the result needs no transposing. */
#include "job.h"
#include "tiles.h"

typedef struct {
    int64_t height, width, side, blocks; /* H, W, K, C / LANES */
    const float *maps;                   /* [N, H, W] */
    vec *taps, *bias, *out;              /* [K·K, C], [C], [N, H, W, C] */
} Embedding;

/* Short runs are copied as whole vectors, so both arrays have one to spare. */
INLINE int64_t padded_map_vectors(const Embedding a) {
    return vectors_for((a.height + a.side - 1) * (a.width + a.side - 1)) + 1;
}

KERNEL(embed_maps, Embedding,
       padded_map_vectors(a) + vectors_for(a.height * a.width * a.side * a.side) + 1) {
    const int64_t pixels = a.height * a.width, stride = a.width + a.side - 1, margin = a.side / 2;
    float *padded = (float *)part.scratch;
    float *neighbourhoods = (float *)(part.scratch + padded_map_vectors(a));
    for (int64_t item = part.begin; item < part.end; item++) {
        for (int64_t y = 0; y < a.height; y++)
            memcpy(padded + (y + margin) * stride + margin, a.maps + item * pixels + y * a.width,
                   a.width * sizeof(float));
        float *to = neighbourhoods;
        for (int64_t y = 0; y < a.height; y++)
            for (int64_t x = 0; x < a.width; x++)
                for (int64_t row = y; row < y + a.side; row++, to += a.side)
                    for (int64_t k = 0; k < a.side; k += LANES)
                        *(vec *)(to + k) = *(vec *)(padded + row * stride + x + k);
        multiply((Tile){a.out + item * pixels * a.blocks, a.blocks},
                 dense(neighbourhoods, pixels, a.side * a.side), (Tile){a.taps, a.blocks}, NULL,
                 (Tile){a.bias, 0}, a.blocks);
    }
}
