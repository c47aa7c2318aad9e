import pytest

import debategraph as dg

CHAIN = """<?xml version="1.0"?>
<thread ID="p">
<title><claim type="x"> Cats & dogs are equal.</claim></title>
<source>http://example.org</source>
<OP author="op">
<claim id="0" rel="agreement" ref="title"> Both are kind </claim>, since
<premise id="1" rel="support" ref="0">both purr.</premise>
</OP>
<reply id="{name}" author="r">
&gt; both purr
<!-- <claim id="9">a remark</claim> -->
<claim id="2" rel="rebuttal" ref="title_1">Dogs do not.
</reply>
</thread>
</!-->"""


def described(thread):
    adus = [[(c.text[a.start : a.end], a.kind) for a in c.adus] for c in thread.comments]
    return adus, sorted((r.source, r.target, r.type) for r in thread.relations)


def test_xml_chains_merge_by_comment_though_not_well_formed(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.xml").write_text(CHAIN.format(name=name))
    [thread] = dg.read_threads(tmp_path)
    assert thread.comments[0].text == "Cats & dogs are equal.\n\nBoth are kind, since both purr."
    assert thread.comments[1].text == "> both purr\n\nDogs do not."
    adus, relations = described(thread)
    assert adus[0] == [
        ("Cats & dogs are equal.", "claim"),
        ("Both are kind", "claim"),
        ("both purr.", "premise"),
    ]
    assert adus[1] == adus[2] == [("Dogs do not.", "claim")]
    inner = [((0, 1), (0, 0), "Support"), ((0, 2), (0, 1), "Support")]
    assert relations == inner + [((c, 0), (0, t), "Attack") for c in (1, 2) for t in (0, 2)]


def test_brat(tmp_path):
    (tmp_path / "d.txt").write_text("Cats win.\n\nThey purr.\n\n\nNo they don't.\n")
    (tmp_path / "d.ann").write_text(
        "R2\tattacks Arg1:T3 Arg2:T1\nT2\tpremise 11 21\tThey purr.\nT1\tmain_claim 0 9\tCats win.\n"
        "A1\tType T1 x\nT3\tClaim 24 38\tNo they don't.\nR1\tsupport Arg1:T2 Arg2:T1\n"
    )
    [thread] = dg.read_threads(tmp_path)
    assert described(thread) == (
        [[("Cats win.", "claim"), ("They purr.", "premise")], [("No they don't.", "claim")]],
        [((0, 1), (0, 0), "Support"), ((1, 0), (0, 0), "Attack")],
    )
    (tmp_path / "d.ann").write_text("T1\tPerson 0 4\tCats\n")
    with pytest.raises(dg.DebateGraphError, match=r"d\.ann, line 1: the label 'Person'"):
        list(dg.read_threads(tmp_path))


def brat(folder, text, *lines):
    (folder / "d.txt").write_bytes(text.encode())
    (folder / "d.ann").write_bytes("\r\n".join(lines).encode())
    report = dg.ingest(folder / "d.ann", output=folder / "c", overwrite=True)
    adus, relations = described(next(dg.read_threads(folder / "c")))
    return [text for text, _ in adus[0]], relations, report["repaired"]


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("\ufeffGo on. Go on. Go\non.", (1, 8, 15)),
        ("Go on.\r\nGo on.\r\nGo\r\non.", (0, 7, 14)),
        ("😀😀 Go on. 😀😀 Go on. 😀😀 Go on.", (5, 17, 29)),
    ],
)
def test_brat_spans_equal_their_words_however_they_were_counted(tmp_path, text, starts):
    lines = (f"T{start}\tClaim {start} {start + 6}\tGo on." for start in starts)
    found, _, repaired = brat(tmp_path, text, *lines)
    assert [span.split() for span in found] == [["Go", "on."]] * 3
    assert len({adu.start for adu in next(dg.read_threads(tmp_path / "c")).comments[0].adus}) == 3
    assert repaired["moved_span"] >= 2
    with pytest.raises(dg.DebateGraphError, match=r"d\.ann, line 1: 'Stop\.' is not in the text"):
        brat(tmp_path, text, "T1\tClaim 0 5\tStop.")


def test_brat_fragments_and_stances(tmp_path):
    assert brat(
        tmp_path,
        "Plant\nlimes. They, I hear, drip all June. They give shade.",
        "T1\tMajorClaim 0 5;6 11\tPlant limes",
        "T2\tClaim 13 17;27 40\tThey drip all June",
        "T3\tClaim 42 57\tThey give shade",
        "A1\tStance T2 Against",
        "A2\tStance T3 For",
    ) == (
        ["Plant\nlimes", "drip all June", "They give shade"],
        [((0, 1), (0, 0), "Attack"), ((0, 2), (0, 0), "Support")],
        {"discontinuous_span": 1},
    )


def test_kialo_with_other_discussions_and_claims_left_out(tmp_path):
    (tmp_path / "k").write_text(
        "Discussion Name:\nLimes?\n\n1. Thesis:\nPlant limes.\n\n"
        "  1.1. Con:\n  -> See discussion #12: They drip.\n\n  1.2. Pro:\n  -> See 1.9.\n\n"
        "Sources:\n[1] http://example.org\n\n"
        "Discussion Title: Elms?\n\n1. Plant elms.\n1.1. Pro: They are tall.\n"
    )
    report = dg.ingest(tmp_path / "k", output=tmp_path / "c")
    assert sorted(map(described, dg.read_threads(tmp_path / "c"))) == [
        (
            [[("Plant elms.", "claim")], [("They are tall.", "claim")]],
            [((1, 0), (0, 0), "Support")],
        ),
        ([[("Plant limes.", "claim")], [("They drip.", "claim")]], [((1, 0), (0, 0), "Attack")]),
    ]
    assert report["repaired"] == {"unresolved_link": 1}
