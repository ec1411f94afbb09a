"""An index of the frames of many videos, and its search. See docs/search.md."""
