"""From threads to stored graphs: the stages ``build`` and ``mine``."""
