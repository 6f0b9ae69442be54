"""Input that arrives in batches: iterators and files."""
