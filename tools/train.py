#!/usr/bin/env python
"""The same as ``mmovar train``, under the name that MMAction2's users know."""

import sys

from mmovar.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
