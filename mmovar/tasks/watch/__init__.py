"""Find events on cameras, as they happen."""
