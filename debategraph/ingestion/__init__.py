"""From dumps, tables and annotated files to a corpus of reply trees. Nothing here needs torch.

``reading`` runs these steps in order:

1. ``recognition`` tells each input's format, and ``dispatch`` hands it to one of the ``readers``.
2. A format that holds whole threads yields threads. Any other yields records, which ``records``
   turns into ``messages``: ``fields``, ``layouts`` and ``joins`` say which column holds what, and
   ``placement`` decides whether a record is a post. A table's row is read like a flat record of JSON.
3. ``grouping`` sorts the messages by thread on disk, after ``normalising`` and ``identity``.
4. ``repair`` makes each thread a tree, and ``selection`` applies the filters.
5. ``anonymising`` hides the names if it is asked to, and ``store`` writes the corpus.
6. ``store`` also reads its rows back, as the ``Thread`` and ``Comment`` objects that a build is given.

``earlier`` makes the threads of an earlier build one more source, to which new input is added.
"""
