"""One file a format, in and out. No torch."""
