"""The ways in which ``--fast`` does less. See docs/fast.md."""
