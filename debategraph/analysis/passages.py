"""Gather the claims of some graphs and the passages that answer them, with their vectors, on disk."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from debategraph.analysis.codebook import COUNT, TEXT
from debategraph.analysis.meanings import check_has_meanings
from debategraph.analysis.replies import adu_places, passage, title
from debategraph.analysis.rows import ThreadRows
from debategraph.analysis.spool import Spool
from debategraph.analysis.tables import each_thread
from debategraph.data.arrays import feature_block
from debategraph.data.store import GraphStore
from debategraph.errors import DebateGraphError
from debategraph.evaluation.scores import Array
from debategraph.threads import RELATION_TYPES

_CLAIMS = pa.schema(
    dict.fromkeys(("text", "thread_id", "id", "comment_id", "author", "title"), TEXT)
    | dict.fromkeys(("attacks", "supports"), pa.list_(TEXT))
)
_ANSWERS = pa.schema({"claim": COUNT, "type": TEXT, "text": TEXT})


@dataclass
class Passages:
    """A table, and a unit vector for each of its rows. Both are mapped from files."""

    rows: pa.Table
    vectors: Array

    def texts(self, rows: Array) -> list[str]:
        # One at a time, since ``take`` would first join all the chunks of the column.
        column = self.rows["text"]
        return [column[row].as_py() for row in rows.tolist()]


def claims_and_answers(
    graphs: GraphStore, min_confidence: float | None = None
) -> tuple[Passages, Passages]:
    """The claims that are no quotations, and the passages that attack or support them.

    A claim lists the text of its answers, the surest first. An answer has its claim's row number.
    """
    check_has_meanings(graphs.features)
    with TemporaryDirectory(prefix="claims-", ignore_cleanup_errors=True) as scratch:
        claims_file = Path(scratch, "claims.f32")
        answers_file = Path(scratch, "answers.f32")
        with (
            Spool(Path(scratch, "claims"), _CLAIMS) as claims,
            Spool(Path(scratch, "answers"), _ANSWERS) as answers,
            claims_file.open("wb") as claim_vectors,
            answers_file.open("wb") as answer_vectors,
        ):
            for graph, thread in each_thread(graphs, "Reading claims"):
                rows = ThreadRows(thread, min_confidence)
                meanings = feature_block(graph, graphs.features, "adu", "meaning")
                vectors = dict(zip(adu_places(thread), meanings, strict=True))
                for place, vector in vectors.items():
                    claim = rows.adu(place)
                    if claim["kind"] != "claim" or place in rows.quotations:
                        continue
                    for kind in RELATION_TYPES:
                        sources = [relation.source for relation in rows.received.to(place, kind)]
                        texts = [passage(thread, source) for source in sources]
                        claim[f"{kind.lower()}s"] = texts
                        answers.add({"claim": claims.count, "type": kind, "text": t} for t in texts)
                        answer_vectors.writelines(vectors[source].tobytes() for source in sources)
                    claims.add([claim | {"thread_id": thread.id, "title": title(thread)}])
                    claim_vectors.write(vector.tobytes())
        if not claims.count:
            raise DebateGraphError("the graphs hold no claim")
        return _mapped(claims, claims_file), _mapped(answers, answers_file)


def _mapped(spool: Spool, vectors: Path) -> Passages:
    if not spool.count:  # an empty file cannot be mapped
        return Passages(spool.mapped(), np.zeros((0, 1), np.float32))
    matrix = np.asarray(np.memmap(vectors, np.float32, "r"))
    return Passages(spool.mapped(), matrix.reshape(spool.count, -1))
