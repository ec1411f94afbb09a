/* The library that library.py compiles. A block's backward pass builds on its forward one. */
#include "conv.c"
#include "embedding.c"
#include "scan.c"

#include "mamba_block.c"
#include "mamba_backward.c"

#include "swin_block.c"
#include "swin_backward.c"

const int64_t lanes = LANES;
const char *const instructions = INSTRUCTIONS;
