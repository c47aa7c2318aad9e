"""Threads in other tools' formats, and studies that can be shared."""
