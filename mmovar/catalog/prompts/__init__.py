"""From class names to the texts that a text encoder reads."""
