"""Find when each action happens."""
