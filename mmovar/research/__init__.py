"""The toy, the papers' tables, data preparation, sizes and timings, and checks of a set-up."""
