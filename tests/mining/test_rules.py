from debategraph.mining.rules import RuleMiner
from debategraph.text.turns import chunks
from debategraph.threads import Comment, Thread


def mined(reply, **flags):
    post = Comment("p", text="Cats are best. They wash themselves daily. Dogs smell.")
    thread = Thread("p", [post, Comment("c", "p", text=reply, **flags)])
    RuleMiner().annotate(next(chunks([thread])))
    return thread, [(r.source, r.target, r.type) for r in thread.relations if r.source[0] == 1]


def test_a_reply_links_to_the_passage_that_it_quotes():
    thread, relations = mined("> wash themselves daily\n\nMine never does. Because he is lazy.")
    reply = thread.comments[1]
    assert [(reply.text[a.start : a.end], a.kind) for a in reply.adus] == [
        ("Mine never does.", "claim"),
        ("Because he is lazy.", "premise"),
    ]
    assert relations == [((1, 1), (1, 0), "Support"), ((1, 0), (0, 1), "Attack")]


def test_cues_set_the_type():
    assert mined("Yes, dogs smell.")[1] == [((1, 0), (0, 2), "Support")]
    assert mined("I disagree that cats are best.")[1] == [((1, 0), (0, 0), "Attack")]


def test_an_orphan_does_not_answer_the_root():
    assert mined("Yes, dogs smell.", orphan=True)[1] == []
