"""The library's messages name Python arguments. On the command line they name the options to type."""

import ast
import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import typer

from debategraph.progress import log, say

_ARGUMENT = re.compile(r"`([\w.]+)(?:=([^`]+))?`")
_OPTION_NAMES = {"columns": "column", "keywords": "keyword", "keywords_in": "keyword-in"}


def print_summary(*lines: str) -> None:
    """Print what a stage says of its work. Users' texts do not go through here."""
    say(with_options("\n".join(lines)))


@contextmanager
def options_in_log() -> Iterator[None]:
    """While a command runs, the library's log names options."""

    def reword(record: logging.LogRecord) -> bool:
        record.msg, record.args = with_options(record.getMessage()), None
        return True

    log.addFilter(reword)
    try:
        yield
    finally:
        log.removeFilter(reword)


def with_options(message: str) -> str:
    """The library's `head="oll"` as --head oll, wherever a command has such an option."""
    return _ARGUMENT.sub(lambda match: _option(*match.groups("True")) or match[0], message)


@cache
def _options() -> dict[str, Any]:
    """Every command's options, by their flags."""
    from debategraph.cli import app  # its commands import this module

    commands = typer.main.get_group(app).commands.values()
    return {flag: p for command in commands for p in command.params for flag in p.opts}


def _option(argument: str, written: str) -> str | None:
    """What to type for an argument whose value is ``written`` in Python; None if no option serves."""
    options = _options()
    name = _OPTION_NAMES.get(argument, argument).replace("LabelSettings.", "label_")
    name = name.replace("_", "-")
    try:
        value = ast.literal_eval(written)
    except (ValueError, SyntaxError):
        value = written  # it stands for the user's own, as N does
    option = options.get(f"--{name}")
    if value is False:
        opposites = option.secondary_opts if option else []  # as --month-first is of --day-first
        return next(iter(opposites or options.keys() & {f"--no-{name}"}), None)
    if option is None or value is None:
        return None
    if value is True:
        return f"--{name}"
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"--{name} {shlex.quote(str(item))}" for item in values)
