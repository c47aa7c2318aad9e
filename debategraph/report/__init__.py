"""Self-contained HTML pages: one thread, and the report of a run."""
