"""The claims of some graphs and their answers, with the vectors and the model that compare them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from debategraph.building.builder import GraphBuilder
from debategraph.data.features import Features
from debategraph.data.store import GraphStore, feature_block
from debategraph.errors import DebateGraphError
from debategraph.mining.direction import direction_model
from debategraph.mining.settings import DIRECTIONS
from debategraph.progress import progress
from debategraph.scores import Array
from debategraph.studies.analysis import each_thread
from debategraph.studies.replies import adu_places, passage, title
from debategraph.studies.tables.codebook import COUNT, TEXT
from debategraph.studies.tables.tables import Spool
from debategraph.text.quotations import phrase_of
from debategraph.threads import ADU, RELATION_TYPES, Comment, Thread

_BUILD_AGAIN = "`debategraph build GRAPHS -o NEW` gives them new ones, and keeps their annotations"


def check_has_meanings(features: Features) -> None:
    if "meaning" not in features.blocks("adu"):
        raise DebateGraphError(
            f"these graphs hold no meaning vectors, since their features come from "
            f"{features.backbone.name} and not from a miner; {_BUILD_AGAIN}"
        )


class QueryEncoder:
    """Gives a text its unit vector, ``[dim]``, by the miner that gave the graphs theirs."""

    def __init__(self, features: Features) -> None:
        check_has_meanings(features)
        about = f"the miner that gave these graphs their meaning vectors ({features.backbone.name})"
        try:
            self._builder = GraphBuilder(backbone=features.backbone, miner="gold", scores=("none",))
            fingerprint = self._builder.features.fingerprint
        except DebateGraphError as error:
            raise DebateGraphError(f"{about} cannot be loaded; {_BUILD_AGAIN}") from error
        if fingerprint != features.fingerprint:
            raise DebateGraphError(f"{about} has changed since; {_BUILD_AGAIN}")

    def __call__(self, text: str) -> Array:
        query = Thread("query", [Comment("query", text=text, adus=[ADU(0, len(text))])])
        return feature_block(self._builder(query), self._builder.features, "adu", "meaning")[0]


LEAST_CON = 0.4  # chosen on the development set of Perspectrum (benchmarks.analysis)
# The best of many pairs needs more, since one of them may pass by chance. Chosen on forum threads.
CLEARLY_CON = 0.8


def contradict(pairs: Sequence[tuple[str, str]]) -> Array:
    """For each pair of texts, whether the direction model finds the two to be against each other.

    A denial holds both ways. So where the first may be against the second, the reverse is asked too.
    """
    asked = [(a, b) for a, b in pairs if phrase_of(a) != phrase_of(b)]
    if not asked:  # and so the model need not be loaded
        return np.zeros(len(pairs), bool)
    against = _against(asked, "Telling claims from denials")
    doubted = against >= LEAST_CON / 2
    reverse = _against([(b, a) for a, b in compress(asked, doubted)], "Checking the denials")
    against[doubted] = (against[doubted] + reverse) / 2
    denied = set(compress(asked, against >= LEAST_CON))
    return np.array([pair in denied for pair in pairs], bool)


def most_opposed(pairs: Sequence[tuple[str, str]]) -> int | None:
    """The position of the pair whose texts are most surely against each other, if any clearly are."""
    if not pairs:  # and so the model need not be loaded
        return None
    against = _against(pairs, "Comparing claims")
    likely = against >= CLEARLY_CON
    reverse = _against([(b, a) for a, b in compress(pairs, likely)], "Comparing claims")
    against[likely] = np.minimum(against[likely], reverse)
    return int(against.argmax()) if against.max() >= CLEARLY_CON else None


def _against(pairs: Sequence[tuple[str, str]], task: str) -> Array:
    with progress(task, len(pairs)) as advance:
        return direction_model()(pairs, advance).probabilities[:, DIRECTIONS.index("con")].numpy()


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
            for graph, analysis in each_thread(graphs, "Reading claims", min_confidence):
                thread = analysis.thread
                meanings = feature_block(graph, graphs.features, "adu", "meaning")
                vectors = dict(zip(adu_places(thread), meanings, strict=True))
                for place, vector in vectors.items():
                    claim = analysis.adu(place)
                    if claim["kind"] != "claim" or place in analysis.quotations:
                        continue
                    for kind in RELATION_TYPES:
                        sources = [r.source for r in analysis.received.to(place, kind)]
                        texts = [passage(thread, source) for source in sources]
                        claim[f"{kind.lower()}s"] = texts
                        answers.add({"claim": claims.count, "type": kind, "text": t} for t in texts)
                        answer_vectors.writelines(vectors[source].tobytes() for source in sources)
                    claims.add([claim | {"title": title(thread)}])
                    claim_vectors.write(vector.tobytes())
        if not claims.count:
            raise DebateGraphError("the graphs hold no claim")
        return _mapped(claims, claims_file), _mapped(answers, answers_file)


def _mapped(spool: Spool, vectors: Path) -> Passages:
    if not spool.count:  # an empty file cannot be mapped
        return Passages(spool.mapped(), np.zeros((0, 1), np.float32))
    matrix = np.asarray(np.memmap(vectors, np.float32, "r"))
    return Passages(spool.mapped(), matrix.reshape(spool.count, -1))
