"""The words on the pages: comments cut into paragraphs, and the reasons for leaving rows out."""

import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from debategraph import ingestion
from debategraph.ingestion.report import REASONS
from debategraph.studies.analysis import Analysis
from debategraph.studies.pages.thread import paragraphs
from debategraph.text.turns import turns_of
from debategraph.threads import ADU, Comment, Thread
from tests.debates import debate

PIECES = ["Word", "שלום.", " ", "    ", "\n", "\r\n", "\n\n", "> ", "```"]


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.data())
def test_paragraphs_keep_every_word_and_every_adu(pieces, data):
    text = f"{''.join(pieces)}end\n "
    offsets = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True)
    adus = [ADU(*sorted(ends)) for ends in data.draw(st.lists(offsets, max_size=4))]
    [turn] = turns_of(Thread("t", [Comment("t", text=text, adus=adus)]))
    segments = [segment for paragraph in paragraphs(turn) for segment in paragraph.segments]
    shown = "".join(segment.text for segment in segments)
    assert re.sub(r"[\s>]", "", shown) == re.sub(r"[\s>]", "", text)
    for side in ("opens", "closes"):
        assert sorted(j for part in segments for j in getattr(part, side)) == list(range(len(adus)))


def test_own_words_leave_out_what_is_quoted_from_any_branch():
    said = "Trams cost far more to build than buses ever do."
    thread = debate(
        "t", ("a", "Post."), (0, "b", None, said), (0, "c", None, f"> Post.\n\n{said} Not so.")
    )
    analysis = Analysis(thread)
    own = [
        [c.text[a:b] for a, b in analysis.own_sentences(i)] for i, c in enumerate(thread.comments)
    ]
    assert own == [["Post."], [said], ["Not so."]]


def test_every_reason_that_a_reader_counts_has_words():
    source = "".join(path.read_text() for path in Path(ingestion.__file__).parent.rglob("*.py"))
    counted = set(re.findall(r'(?:reject\(|dropped\[|repaired\[)"(\w+)"', source))
    assert "more_stub" in counted
    assert counted <= REASONS.keys()
