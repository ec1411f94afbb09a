"""Show where and when a clip matches a label."""
