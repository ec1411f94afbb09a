"""MMAction2's own scripts and inference functions, made to do what our commands do.

The repairs in :mod:`mmovar.config.upstream` call this package. It leaves other configs alone.
"""
