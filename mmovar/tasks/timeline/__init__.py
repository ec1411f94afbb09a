"""Find when each action happens."""

JUDGING = ('background', 'window', 'step', 'one_shot', 'threshold', 'min_length')
"""The settings that say what counts as an event."""
