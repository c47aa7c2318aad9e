"""Claims across threads: search, and groups of the same claim."""
