"""The argument miner, which finds a comment's ADUs, their relations, and its stance.

A comment goes through these files in turn: ``miners`` hands it over in a chunk; ``model`` scores its
sentences with ``heads`` and ``lexical_features``; ``decoding`` makes ADUs of those scores, and
``linking`` relations. ``accurate`` adds a large model's scores. ``rules`` is the baseline.

``direction`` is another, larger model: it tells whether a text is for or against a proposition.
"""
