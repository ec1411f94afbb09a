"""The progress of a download, which the hub's library would show only on a terminal."""

import sys
from typing import Any

from huggingface_hub.utils import tqdm

SECONDS_BETWEEN_LINES = 10.0


class Progress(tqdm):
    """The hub's own bar on a terminal, and elsewhere a plain line now and then."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._in_lines = not sys.stderr.isatty()
        if self._in_lines:
            options |= dict(
                desc=options.get('desc', '').rpartition('/')[2],  # From a mirror, it is an address.
                disable=bool(options.get('disable')),
                leave=False,
                delay=SECONDS_BETWEEN_LINES,
                mininterval=SECONDS_BETWEEN_LINES,
                maxinterval=6 * SECONDS_BETWEEN_LINES,
                bar_format='Downloading {desc}: {n_fmt}B of {total_fmt}B, {remaining} left',
            )
        super().__init__(*arguments, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if not self._in_lines:
            return super().display(msg, pos)
        if msg is None:  # Anything else would erase the bar.
            print(self, file=self.fp, flush=True)
        return False
