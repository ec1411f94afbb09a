"""Sizes past which input is refused. Each is well above ten times the largest benchmark's."""

MAX_CLASSES = 100_000
MAX_LIST_LINES = 10_000_000
MAX_LIST_BYTES = 2**30
MAX_LABEL_FILE_BYTES = 64 * 2**20
MAX_LINE_CHARACTERS = 10_000
