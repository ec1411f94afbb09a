"""The ``c`` back end: fused CPU kernels, compiled on first use."""
