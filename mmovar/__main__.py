"""``python -m mmovar`` is the ``mmovar`` command."""

import sys

from mmovar.cli import main

if __name__ == '__main__':
    sys.exit(main())
