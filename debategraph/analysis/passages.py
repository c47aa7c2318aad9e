"""The claims of a set of graphs and the passages that answer them, with their vectors, on disk."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from debategraph.analysis.codebook import COUNT, TEXT
from debategraph.analysis.meanings import Meanings
from debategraph.analysis.replies import title
from debategraph.analysis.rows import ThreadRows
from debategraph.analysis.spool import Spool
from debategraph.analysis.tables import each_thread
from debategraph.data.dataset import DebateDataset
from debategraph.errors import DebateGraphError
from debategraph.evaluation.probes import Array
from debategraph.threads import RELATION_TYPES

_CLAIMS = pa.schema(
    dict.fromkeys(("text", "thread_id", "id", "comment_id", "author", "title"), TEXT)
    | dict.fromkeys(("attacks", "supports"), pa.list_(TEXT))
)
_ANSWERS = pa.schema({"claim": COUNT, "type": TEXT, "text": TEXT})


@dataclass
class Passages:
    """A table and a unit vector for each of its rows, both mapped from files."""

    rows: pa.Table
    vectors: Array


def claims_and_answers(
    dataset: DebateDataset, meanings: Meanings, min_confidence: float | None = None
) -> tuple[Passages, Passages]:
    """A claim lists the text of its answers, the surest first. An answer has its claim's row."""
    with TemporaryDirectory(prefix="claims-", ignore_cleanup_errors=True) as scratch:
        files = Path(scratch, "claims.f32"), Path(scratch, "answers.f32")
        with (
            Spool(Path(scratch, "claims"), _CLAIMS) as claims,
            Spool(Path(scratch, "answers"), _ANSWERS) as answers,
            files[0].open("wb") as claim_vectors,
            files[1].open("wb") as answer_vectors,
        ):
            for data, thread in each_thread(dataset, "Reading claims"):
                own, about = (
                    ThreadRows(thread, min_confidence),
                    {"thread_id": thread.id, "title": title(thread)},
                )
                places = [(i, j) for i, c in enumerate(thread.comments) for j in range(len(c.adus))]
                vectors = dict(zip(places, meanings.of_adus(data), strict=True))
                for place in places:
                    if (claim := own.adu(place))["kind"] != "claim" or place in own.quotations:
                        continue
                    for kind in RELATION_TYPES:
                        sources = [relation.source for relation in own.answers.to(place, kind)]
                        claim[f"{kind.lower()}s"] = texts = [own.adu(s)["text"] for s in sources]
                        answers.add({"claim": claims.count, "type": kind, "text": t} for t in texts)
                        answer_vectors.writelines(vectors[source].tobytes() for source in sources)
                    claims.add([claim | about])
                    claim_vectors.write(vectors[place].tobytes())
        if not claims.count:
            raise DebateGraphError("the graphs hold no claim")
        return _mapped(claims, files[0]), _mapped(answers, files[1])


def _mapped(spool: Spool, vectors: Path) -> Passages:
    if not spool.count:  # an empty file cannot be mapped
        return Passages(spool.mapped(), np.zeros((0, 1), np.float32))
    matrix = np.asarray(np.memmap(vectors, np.float32, "r"))
    return Passages(spool.mapped(), matrix.reshape(spool.count, -1))
