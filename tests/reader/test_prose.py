import pytest
from hypothesis import given
from hypothesis import strategies as st

from debategraph.reader.prose import sentences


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
    assert len(sentences(text)) == 3
