"""A forum's HTML as Markdown."""

from markdownify import MarkdownConverter


class _Converter(MarkdownConverter):
    def convert_aside(self, element: object, text: str, parent_tags: set[str]) -> str:
        """Discourse puts a quotation, and the name of the quoted, in an aside."""
        lines = (line.removeprefix("> ") for line in text.splitlines() if line.strip("> "))
        return "\n\n" + "\n>\n".join(f"> {line}" for line in lines) + "\n\n"

    def convert_img(self, element: object, text: str, parent_tags: set[str]) -> str:
        return ""


_CONVERTER = _Converter(escape_asterisks=False, escape_underscores=False, heading_style="atx")


def markdown(html: str) -> str:
    try:
        # The wrapping keeps the parser from warning of a text that looks like an address.
        return str(_CONVERTER.convert(f"<div>{html}</div>")).strip()
    except RecursionError as error:
        raise ValueError("its HTML is nested too deeply") from error
