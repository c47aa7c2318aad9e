import pytest
from hypothesis import given
from hypothesis import strategies as st

from debategraph import Comment, DebateGraphError, Thread
from debategraph.text.sentences import sentences


def test_only_the_authors_prose_is_kept():
    text = (
        "A title. In two parts\n\n> You said this.\n\nI say that. See [a b](http://x.org/a.B?c) too.\n\n"
        "```\ncode = 1.\n```\n\n    more.code()\n\nhttps://example.org/a.b\n\n"
        "* A bullet 😀 point.\n\n---\n\n&#x200B;\n\nRead it: http://example.org"
    )
    assert [text[start:end] for start, end in sentences(text, 21)] == [
        "A title. In two parts",
        "I say that.",
        "See [a b](http://x.org/a.B?c) too.",
        "A bullet 😀 point.",
        "Read it:",
    ]


@given(st.text("ab .!\n>`[]()😀é\r\t"))
def test_sentences_are_ordered_spans_of_the_text(text):
    edges = [edge for span in sentences(text) for edge in span]
    assert edges == sorted(edges)
    assert all(0 <= start < end <= len(text) for start, end in sentences(text))


@pytest.mark.parametrize(
    "quote",
    [
        "> Trams pay.\nThey are quiet too.",
        "&gt; Trams pay.\r\nThey are quiet too.",
        "\u200b> Trams pay.",
        "\\> Trams pay.",
        "1. > Trams pay.",
        "> > Trams pay.\n> They do not.",
        "~~~\nTrams pay.\n\nThey do.\n~~~",
        "![gif](giphy|abc)",
    ],
)
def test_what_is_quoted_is_not_the_repliers(quote):
    text = f"{quote}\n\nRails wear out."
    assert [text[start:end] for start, end in sentences(text)] == ["Rails wear out."]


def test_a_spoiler_and_a_list_items_second_paragraph_are_prose():
    text = ">!Trams pay.!<\n\n1. Buses do too.\n\n    They are cheap."
    assert [text[a:b] for a, b in sentences(text)] == [
        "Trams pay.",
        "Buses do too.",
        "They are cheap.",
    ]


def test_spoiler_marks_are_in_no_sentence():
    text = "It drags. &gt;!The hero dies. Nobody cares.!&lt; That is why >!the end!< fails."
    found = [text[start:end] for start, end in sentences(text)]
    assert found == [
        "It drags.",
        "The hero dies.",
        "Nobody cares.",
        "That is why",
        "the end",
        "fails.",
    ]


@pytest.mark.parametrize(
    "deep",
    [
        "".join(f"{'  ' * level}- item\n" for level in range(10)),
        "".join(f"{'  ' * level}- item\n" for level in range(200)),
        "- " * 300 + "item\n",
        "> " * 300 + "item\n",
    ],
    ids=["ten lists", "200 lists", "lists in a line", "quotations"],
)
def test_a_quotation_is_seen_after_deep_nesting(deep):
    text = f"{deep}\n> Trams pay.\n\nRails wear out."
    found = [text[start:end] for start, end in sentences(text)]
    assert [sentence for sentence in found if "item" not in sentence] == ["Rails wear out."]


@pytest.mark.parametrize(("text", "limit"), [("Yes. ", "20,000 sentences"), ("a,b,c,d,", "words")])
def test_a_comment_beyond_the_limits_is_refused_by_name(builder, text, limit):
    thread = Thread("t", [Comment("long", text=text * 40_000)])
    with pytest.raises(DebateGraphError, match=f"comment long: is over the limit of .*{limit}"):
        builder(thread)


@pytest.mark.parametrize("space", ["\xa0", "\u2003", "\u202f", "\u3000"])
def test_any_kind_of_space_gives_the_sentences_of_a_plain_one(space):
    text = "They chose plan A . It failed. George W. Bush said so."
    assert sentences(text.replace(" ", space)) == sentences(text)
