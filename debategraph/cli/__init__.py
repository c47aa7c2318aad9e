"""The command line. Commands import their stage when they run, so that help is quick."""

import sys

import typer

from debategraph import __version__
from debategraph.cli import analysing, applying, data, learning, mining, whole
from debategraph.errors import DebateGraphError

app = typer.Typer(
    help="Argument graphs and embeddings of comments and participants, from Reddit-style dumps.",
    epilog="Examples:\n\n\b\ndebategraph demo\ndebategraph run comments.zst submissions.zst -o out",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for commands in (whole.app, data.app, analysing.app, learning.app, applying.app, mining.app):
    app.add_typer(commands)


@app.callback(invoke_without_command=True)
def _version(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        print(f"debategraph {__version__}")
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="debategraph")
    except DebateGraphError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
