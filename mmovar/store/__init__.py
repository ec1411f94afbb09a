"""What lies on disk: whole writes, versioned records, the cache and the search index."""
