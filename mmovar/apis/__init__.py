"""What the commands do, as functions. Import each module by its own name."""
