#!/usr/bin/env python
"""The same as ``mmovar test``, under the name that MMAction2's users know."""

import sys

from mmovar.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
