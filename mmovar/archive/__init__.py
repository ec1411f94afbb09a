"""An index of the frames of many videos, and its search. See docs/search.md."""

import os

# Partitioning would print pages of advice on its clustering, which users can't act on.
os.environ.setdefault('LANCEDB_LOG', 'error')
