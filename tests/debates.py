"""Small model-written debates whose stances and relations are given."""

from debategraph.threads import ADU, Comment, Relation, Thread

FORMULA = '=HYPERLINK("x"), "so"\nsays <b>é😀'
_TYPES = {"disagree": "Attack", "agree": "Support"}


def debate(id, post, *replies, start=1_700_000_000):
    """The post is (author, text), and a reply (parent, author, stance, text). A text is one claim.

    A reply that is not neutral attacks or supports its parent's claim.
    """
    thread = Thread(id, [], subreddit="town")
    for i, (parent, author, stance, text) in enumerate([(None, post[0], None, post[1]), *replies]):
        above = None if parent is None else thread.comments[parent]
        comment = Comment(f"{id}{i or ''}", above and above.id, author, text, start + 3600 * i, i)
        comment.depth, comment.title_length = (above.depth + 1, 0) if above else (0, len(text))
        comment.stance, comment.adus = stance, [ADU(0, len(text))] if text else []
        thread.comments.append(comment)
        if stance in _TYPES and above.adus:
            thread.relations.append(
                Relation((i, 0), (parent, 0), _TYPES[stance], max(1 - i / 20, 0.5))
            )
    return thread


DEBATES = [
    debate(
        "bus",
        ("ann", "Buses should be free for everyone."),
        (0, "bob", "disagree", "That would cost far too much."),
        (1, "cat", "disagree", "Roads cost more than that."),
        (0, "dan", "disagree", "That would cost far too much money."),
        (3, "bob", "agree", "Exactly right."),
        (0, "eve", "neutral", "Which city is this?"),
        (2, None, "agree", "Well said."),
        (1, "bob", "agree", "And it would be slow as well."),
    ),
    debate(
        "fare",
        ("Bob", "Our buses should be free for everyone."),
        (0, "ANN", "disagree", "That would cost far too much."),
        (0, "=cmd|x", "agree", FORMULA),
        (0, "dan", "disagree", "Nobody values what is free."),
        start=1_700_500_000,
    ),
    debate("quiet", ("fay", "Cats sleep all day long.")),
]
