"""From dumps, tables and annotated files to a corpus of reply trees. Nothing here needs torch.

``reading`` runs these steps in order:

1. ``sources`` tells each input's format, and hands it to one of the ``readers``.
2. A format that holds whole threads yields threads. Any other yields records, which
   ``columns.records`` turns into ``messages``: ``fields``, ``layouts`` and ``joins`` say which column
   holds what, and ``placement`` whether a record is a post. A table's row is read like a record of JSON.
3. ``repair.grouping`` finds each message's thread, and sorts them by it on disk.
4. ``repair.trees`` makes each thread a tree, and ``selection`` applies the filters.
5. ``privacy`` hides the names if it is asked to, and ``store`` writes the corpus with its ``report``.

``store`` also reads a corpus back as ``Thread`` objects, and makes the threads of an earlier build
one more source, to which new input is added.
"""
