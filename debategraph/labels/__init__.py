"""Labels, from a file to a table of items with their classes and splits. Nothing here needs torch.

``files`` reads the rows, ``data.labelling.resolve`` finds their items in the graphs, and the result
is the ``Labels`` of ``table``, which every stage takes.
"""
