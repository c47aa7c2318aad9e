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
