"""The stage ``positions``, and its check that the proposition is one."""

import re
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from debategraph.data.store import Graphs, open_graphs
from debategraph.errors import DebateGraphError
from debategraph.mining.direction import direction_model
from debategraph.mining.settings import DIRECTION_FOLDER, checked_proposition
from debategraph.storage.formats import POSITIONS
from debategraph.storage.outputs import staged_folder
from debategraph.storage.spreadsheets import write_for_spreadsheets
from debategraph.storage.weights import load_tensors
from debategraph.studies.assertions import is_question, is_subject
from debategraph.studies.positions.page import positions_page
from debategraph.studies.positions.remarks import read_remarks
from debategraph.studies.positions.tables import POSITION_TABLES, Positions, position_tables
from debategraph.studies.settings import MOST_READ
from debategraph.studies.tables.codebook import table_sections
from debategraph.studies.tables.tables import CODEBOOK_FILE, file_names
from debategraph.text.sentences import WORD

PAGE_FILE = "positions.html"


def positions(
    *inputs: Graphs,
    proposition: str | None = None,
    output: str | Path | None = None,
    format: str = "csv",
    limit: int | None = MOST_READ,
    overwrite: bool = False,
) -> Positions:
    """Find who is for a proposition, who is against it, and why.

    The passages on its subject are found by their vectors, and a large model reads those.

    Args:
        inputs: folders written by ``build``, or datasets, with ``meaning`` vectors as a default
            build gives them. The proposition may follow them, as on the command line.
        proposition: one plain statement, such as "Guns should be controlled more strictly", or a
            yes-or-no question.
        output: a folder to write the tables to as well, with a codebook and a page.
        format: of those tables, ``csv`` or ``parquet``.
        limit: the most comments that the large model reads; None for all near the subject.
        overwrite: replace the files that are there, unless they have been changed.

    Returns:
        The Arrow tables ``comments``, ``participants``, ``rounds``, ``authors`` and ``arguments``.

    Example:
        >>> result = dg.positions("graphs", proposition="Buses should be free.", limit=4)
        >>> result.participants.column_names[:3]
        ['thread_id', 'author', 'position']
    """
    if proposition is None:
        if len(inputs) < 2 or not isinstance(inputs[-1], str):
            raise DebateGraphError("give the graphs, and then the proposition")
        inputs, proposition = inputs[:-1], str(inputs[-1])
    proposition = checked_proposition(proposition)
    if limit is not None and limit < 1:
        raise DebateGraphError(f"the limit must be at least 1, not {limit}")
    store = open_graphs(*inputs)
    table_files = list(file_names(POSITION_TABLES, format).values())
    if cause := _why_no_proposition(proposition.lower()):
        raise DebateGraphError(
            f"{proposition!r} is no proposition: {cause}. State one side with 'is' or 'should', "
            "such as 'Buses should be free'"
        )
    if not output:
        return position_tables(read_remarks(store, proposition, limit), proposition)
    files = [*table_files, CODEBOOK_FILE, PAGE_FILE]
    with staged_folder(output, POSITIONS, overwrite, files, inputs) as folder:
        threads = read_remarks(store, proposition, limit)
        result = position_tables(threads, proposition)
        for table, file in zip(result, table_files, strict=True):
            write_for_spreadsheets([table], folder / file)
        codebook = "\n".join(["# Codebook\n", *table_sections(POSITION_TABLES)])
        (folder / CODEBOOK_FILE).write_text(codebook, encoding="utf-8")
        positions_page(result, threads, proposition).save(folder / PAGE_FILE)
        POSITIONS.write(folder, {"proposition": proposition, "limit": limit, "files": files})
    return result


STATEMENT_PROBE = DIRECTION_FOLDER / "statements.safetensors"
_VERB = r"(?:is|are|was|were|should|must|ought|would|could|does|did|has)(?:n['’]t)?\b"
_QUESTION_WORD = r"(?:who|whom|whose|what|when|where|why|how|which)\b"
_SUBORDINATE = re.compile(rf"\b(?:{_QUESTION_WORD}|(?:that|if|whether|unless|because)\b)")
_CLAUSE_END = re.compile(r"[,:;.?!] | [-–—] ")
_OPENS_YES_NO = re.compile(rf"\W*(?:{_VERB}|(?:do|can|will|shall|have)\b)")
_OPENS_OPEN = re.compile(rf"\W*(?:(?:and|so|but|in|to|for|by|at|on|from|under) )?{_QUESTION_WORD}")
_ASKS_INDIRECTLY = re.compile(rf"\b(?:you|anyone) (?:\w+ ){{1,2}}{_QUESTION_WORD}")
_ALTERNATIVE = re.compile(r"\b(?:or(?! (?:not|no|more|less|older|younger)\b)|vs|versus)\b")


def statement_states(texts: Sequence[str]) -> Tensor:
    """What the probe reads, ``[texts, size]``. Capitals and a full stop make no statement."""
    return direction_model()([("", text.lower().strip(" .!?'\"")) for text in texts]).states


def _why_no_proposition(text: str) -> str | None:
    """Why nobody can be for or against it; None for a statement or a yes-or-no question.

    Rules tell the kinds of question. No rule tells "vaccines cause autism" from "school homework
    policy", so a logistic regression on the direction model's states does.
    """
    clauses = _CLAUSE_END.split(text)
    yes_no = [clause for clause in clauses if _OPENS_YES_NO.match(clause)]
    if is_question(text) or _OPENS_YES_NO.match(text):
        # "When guns are banned, does crime rise?" opens as an open question does.
        asked = clauses[-1:] if yes_no else clauses
        if any(map(_OPENS_OPEN.match, asked)) or _ASKS_INDIRECTLY.search(text):
            return "it is an open question"
        # "Should those who steal or kill go free?" offers no choice.
        if _ALTERNATIVE.search(_SUBORDINATE.split(text)[0]):
            return "it offers a choice"
        if is_question(text) and yes_no and not is_subject(yes_no[-1]):
            return None
    # A plain statement needs no model, so the error's advice always works.
    main_clause = _SUBORDINATE.split(text)[0]
    if re.search(rf"\b{_VERB} \w", main_clause) and not _ALTERNATIVE.search(text):
        return None
    probe = load_tensors(STATEMENT_PROBE)
    if not WORD.search(text) or statement_states([text])[0] @ probe["weight"] + probe["bias"] < 0:
        return "it reads as a subject or a question, and states nothing"
    return None
