"""Whether an installation and its devices work."""
