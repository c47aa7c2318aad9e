"""The command line. Commands import their stage when they run, so that help is quick."""

import io
import re
import sys

import typer

from debategraph import __version__
from debategraph.cli import analysing, applying, data, learning, mining, positions, whole
from debategraph.errors import DebateGraphError

# DuckDB turns Ctrl-C into one of several errors, none of which leads back to a KeyboardInterrupt.
_INTERRUPTED = re.compile("Query interrupted|INTERRUPT Error")

app = typer.Typer(
    help="Argument graphs and embeddings of comments and participants, from Reddit-style dumps.",
    epilog="Examples:\n\n\b\ndebategraph demo\ndebategraph run comments.zst submissions.zst -o out",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for commands in (whole, data, analysing, positions, learning, applying, mining):
    app.add_typer(commands.app)


@app.callback(invoke_without_command=True)
def _version(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        print(f"debategraph {__version__}")
        raise typer.Exit


def main() -> None:
    """Run the command that the arguments name. A fault that the user can mend ends it with one line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it cannot hold an emoji
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="debategraph")
    except Exception as error:
        if not isinstance(error, DebateGraphError) and _INTERRUPTED.search(str(error)):
            sys.exit(130)  # as after any other Ctrl-C
        if not isinstance(error, DebateGraphError | OSError):
            raise
        # A writer that met a full disk fails again when it is collected, and Python would show that.
        sys.unraisablehook = lambda _: None
        if isinstance(error, OSError) and error.filename:
            sys.exit(f"error: {error.filename}: {error.strerror}")
        sys.exit(f"error: {error}")
