"""Vectors of authors, learned from who answered whom in a whole dump.

``history`` reads the exchanges, ``replies`` makes training examples of them, ``fit`` learns from those,
and ``vectors`` looks up and stores the result.
"""
