"""What the timeline's and the explanation's figures share."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from mmovar.store.atomic import write_whole


def caption(text: str, width: int) -> str:
    """Fit a user's text on one line. Draw it with ``parse_math=False``, or ``$`` starts TeX."""
    line = ''.join(letter if letter.isprintable() else ' ' for letter in text)
    return line if len(line) <= width else f'{line[: width - 1]}…'


def save_figure(figure: Figure, path: Path) -> None:
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower())
    write_whole(path, content.getvalue())
