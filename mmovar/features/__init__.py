"""The store of encoded videos that all commands share. See docs/features.md."""
