"""The repairs that this process has applied, for ``mmovar doctor``."""

APPLIED: dict[str, str] = {}


def record(package: str, repair: str) -> None:
    APPLIED[repair] = package
