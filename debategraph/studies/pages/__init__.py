"""HTML pages that need no network. Templates escape everything, so users' text stays text."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from debategraph.storage.outputs import staged_file
from debategraph.wording import excerpt, many, readable

_templates = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(grouped="{:,}".format, percent="{:.0%}".format)
_templates.filters.update(excerpt=excerpt, many=many, readable=readable)


@dataclass(frozen=True)
class Page:
    """In a notebook it shows itself, in a frame that keeps its styles and script apart."""

    html: str = field(repr=False)

    @classmethod
    def render(cls, template: str, **values: Any) -> "Page":
        return cls(_templates.get_template(template).render(values))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        with staged_file(path, overwrite, (".html", ".htm")) as stage:
            stage.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:1px solid #ddd"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(self.html)}"></iframe>'
