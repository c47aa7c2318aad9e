"""Counts and users' text, as they are shown to a person."""

import html
import re

# Ingest has decoded these three once, so any that are left are what their author typed.
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt);)(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
# Control characters, zero-width spaces, and marks that turn the text after them round.
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")


def many(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def readable(text: str) -> str:
    """Text as a forum would show it, without what could disturb the page or terminal around it."""
    return _UNSEEN.sub("", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))


def excerpt(text: str, length: int) -> str:
    words = " ".join(readable(text).split())
    return words if len(words) <= length else words[: length - 1] + "…"


def printable(name: str) -> str:
    """A name with its unprintable characters spelt out, so that distinct names stay distinct."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
