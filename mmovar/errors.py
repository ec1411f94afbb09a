"""Errors that a user can put right. Each message names the place, the cause and the way out."""


class MmovarError(Exception):
    """The base of them all. The command line prints these without a traceback."""


class InputError(MmovarError, ValueError):
    """A config, list, label file or argument can't be used as it is."""


class WeightsError(MmovarError):
    """Weights are missing, unreadable or made for another model."""


class TrainingError(MmovarError):
    """A run can't go on: its loss diverged, too many videos are unreadable, or the disk is full."""
