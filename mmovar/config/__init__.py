"""Loading a config: its shortcuts, and the check of its options."""
