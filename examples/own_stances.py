"""Stances from any function of two texts, in the place of the miner's.

python examples/own_stances.py GRAPHS
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

import debategraph as dg


def stance(parent, reply):
    """Call your classifier or language model here. None leaves the reply without a stance."""
    words = {word.strip(".,!?") for word in reply.lower().split()}
    if words & {"no", "not", "but", "wrong"}:
        return "disagree"
    return "agree" if words & {"yes", "agree", "exactly", "true"} else "neutral"


with TemporaryDirectory() as name:
    folder = Path(name)
    dg.export(sys.argv[1], output=folder / "pairs.parquet")

    pairs = pq.read_table(folder / "pairs.parquet").to_pylist()
    labelled = [pair | {"stance": stance(pair["parent"], pair["reply"])} for pair in pairs]
    pq.write_table(pa.Table.from_pylist(labelled), folder / "stances.parquet")

    dg.build(sys.argv[1], output=folder / "graphs", stances=folder / "stances.parquet")
    threads = dg.table(folder / "graphs", name="threads")
    for column in ("disagree", "neutral", "agree"):
        print(f"{column}: {sum(threads[column].to_pylist())} of {len(pairs)} replies")
