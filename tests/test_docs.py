"""The code in the README and under docs/ runs, page by page, on the sample."""

import re
import shlex
from pathlib import Path

import pytest

import debategraph as dg
from debategraph.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^```(python|sh|toml|csv|jsonl)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL
)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_code_runs(page, in_workspace):
    """A block with a name after its language is a file. Of shell lines, debategraph's own are run."""
    names = {}
    for language, file, code in BLOCK.findall(page.read_text()):
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^debategraph (?!demo).*", code, re.MULTILINE):
            assert not app(shlex.split(line, comments=True)[1:], standalone_mode=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_documented_and_typed():
    api, stub = (ROOT / "docs/api.md").read_text(), (ROOT / "debategraph/__init__.pyi").read_text()
    assert sorted(re.findall(r" as (\w+)", stub)) == dg.__all__
    names = set(dg.__all__) - {"datasets", "losses", "nn", "transforms"}
    assert [name for name in names if not re.search(rf"`{name}\b", api)] == []
    assert all(callable(getattr(dg, name)) for name in names)
