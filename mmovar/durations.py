"""Lengths of time, as a person would say them."""


def spell_duration(seconds: float) -> str:
    for unit, length in (('days', 86_400), ('hours', 3_600), ('minutes', 60)):
        if seconds >= 2 * length:
            return f'{seconds / length:,.1f} {unit}'
    return f'{seconds:.1f} seconds'
