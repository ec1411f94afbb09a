/* The library that library.py compiles. */
#include "attention.c"
#include "conv.c"
#include "embedding.c"
#include "gelu.c"
#include "mamba_block.c"
#include "norm.c"
#include "scan.c"
#include "swin_block.c"

const int64_t lanes = LANES;
const char *const instructions = INSTRUCTIONS;
