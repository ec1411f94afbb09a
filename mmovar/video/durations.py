"""Lengths of time, as a person would say them."""


def spell_duration(seconds: float) -> str:
    for unit, length in (('days', 86_400), ('hours', 3_600), ('minutes', 60)):
        if seconds >= 2 * length:
            return f'{seconds / length:,.1f} {unit}'
    return f'{seconds:.1f} seconds'


def clock(seconds: float) -> str:
    """Spell a time as ``01:02:03.456``."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f'{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}'
