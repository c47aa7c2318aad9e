"""Refuse what nobody can be for or against: a bare subject, a request, or an open question.

Rules tell the kinds of question. No rule tells "vaccines cause autism" from "school homework
policy", so a logistic regression on the direction model's states does.
"""

import re
from collections.abc import Sequence

from torch import Tensor

from debategraph.errors import DebateGraphError
from debategraph.mining.direction import direction_model
from debategraph.mining.settings import DIRECTION_FOLDER
from debategraph.storage.weights import load_tensors
from debategraph.studies.assertions import is_question, is_subject
from debategraph.text.sentences import WORD

STATEMENT_PROBE = DIRECTION_FOLDER / "statements.safetensors"
_VERB = r"(?:is|are|was|were|should|must|ought|would|could|does|did|has)(?:n['’]t)?\b"
_QUESTION_WORD = r"(?:who|whom|whose|what|when|where|why|how|which)\b"
_SUBORDINATE = re.compile(rf"\b(?:{_QUESTION_WORD}|(?:that|if|whether|unless|because)\b)")
_CLAUSE_END = re.compile(r"[,:;.?!] | [-–—] ")
_OPENS_YES_NO = re.compile(rf"\W*(?:{_VERB}|(?:do|can|will|shall|have)\b)")
_OPENS_OPEN = re.compile(rf"\W*(?:(?:and|so|but|in|to|for|by|at|on|from|under) )?{_QUESTION_WORD}")
_ASKS_INDIRECTLY = re.compile(rf"\b(?:you|anyone) (?:\w+ ){{1,2}}{_QUESTION_WORD}")
_ALTERNATIVE = re.compile(r"\b(?:or(?! (?:not|no|more|less|older|younger)\b)|vs|versus)\b")


def check_takes_a_side(proposition: str) -> None:
    """Raise an error that names the cause, unless it is a statement or a yes-or-no question."""
    if cause := _cause(proposition.lower()):
        raise DebateGraphError(
            f"{proposition!r} is no proposition: {cause}. State one side with 'is' or 'should', "
            "such as 'Buses should be free'"
        )


def statement_states(texts: Sequence[str]) -> Tensor:
    """What the probe reads, ``[texts, size]``. Capitals and a full stop make no statement."""
    return direction_model()([("", text.lower().strip(" .!?'\"")) for text in texts]).states


def _cause(text: str) -> str | None:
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
