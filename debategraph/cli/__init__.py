"""The command line. Commands import their stage when they run, so that help is quick."""

import functools
import inspect
import io
import re
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from debategraph import __version__
from debategraph.cli import analysing, applying, data, learning, mining, whole
from debategraph.cli.messages import options_in_log, with_options
from debategraph.errors import DebateGraphError

# DuckDB turns Ctrl-C into one of several errors, none of which leads back to a KeyboardInterrupt.
_INTERRUPTED = re.compile("Query interrupted|INTERRUPT Error")
# PyTorch's allocator has an error class for it. CUDA's libraries and Ray's workers have only words.
_GPU_FULL = re.compile(r"torch\.OutOfMemoryError|(CUDA|HIP)( error:)? out of memory|_ALLOC_FAILED")
_WITHOUT_MODELS = ("ingest", "tables", "audit", "neighbours")
Device = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Where models run: auto (a GPU if one works), cpu, cuda or cuda:N. "
        "By default DEBATEGRAPH_DEVICE, or else auto.",
    ),
]


def _with_device(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option ``--device``."""

    @functools.wraps(command)
    def run(device: str | None = None, **arguments: Any) -> None:
        if device is None:
            return command(**arguments)
        from debategraph.devices import using_device  # it imports torch

        with using_device(device):
            return command(**arguments)

    signature = inspect.signature(command)
    option = inspect.Parameter(
        "device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Device
    )
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"device": Device}
    return run


app = typer.Typer(
    help="Argument graphs and embeddings of comments and participants, from Reddit-style dumps.",
    epilog="Examples:\n\n\b\ndebategraph demo\ndebategraph run comments.zst submissions.zst -o out",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for commands in (whole, data, analysing, learning, applying, mining):
    for command in commands.app.registered_commands:
        if command.callback and command.callback.__name__ not in _WITHOUT_MODELS:
            command.callback = _with_device(command.callback)
    app.add_typer(commands.app)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", help="Show the version."),
) -> None:
    if version:
        print(f"debategraph {__version__}")
        raise typer.Exit
    context.with_resource(options_in_log())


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
        if _GPU_FULL.search(f"{type(error).__module__}.{type(error).__name__}: {error}"):
            sys.exit(
                "error: the GPU ran out of memory; free it of other programs, train with a smaller "
                "--batch-size, or use --device cpu"
            )
        if not isinstance(error, DebateGraphError | OSError):
            raise
        # A writer that met a full disk fails again when it is collected, and Python would show that.
        sys.unraisablehook = lambda _: None
        if isinstance(error, OSError) and error.filename:
            sys.exit(f"error: {error.filename}: {error.strerror}")
        sys.exit(f"error: {with_options(str(error))}")
