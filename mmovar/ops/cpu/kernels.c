/* The library that library.py compiles. */
#include "attention.c"
#include "conv.c"
#include "gelu.c"
#include "norm.c"
#include "scan.c"

const int64_t lanes = LANES;
