"""Self-contained HTML pages, and the findings that they show."""
