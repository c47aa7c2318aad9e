import logging
import sys

import pytest
import torch

import debategraph as dg
from debategraph import progress


@pytest.mark.parametrize(
    ("seconds", "show", "lines"), [(-1, True, 2), (-1, False, 0), (30, True, 0)]
)
def test_without_a_terminal_a_line_is_logged_now_and_then(
    seconds, show, lines, monkeypatch, capsys
):
    monkeypatch.setattr(progress, "LOG_EVERY_SECONDS", seconds)
    with progress.progress("Counting", 4, show) as advance:
        advance(1)
        advance(2)
    logged = capsys.readouterr().err
    assert (logged.count("Counting"), logged.count("\n"), "\r" in logged) == (lines, lines, False)
    assert ("3/4" in logged) == bool(lines)


def test_a_terminal_gets_a_bar_that_leaves_no_line(monkeypatch, capsys):
    monkeypatch.setattr(progress.tqdm, "_instances", set())  # under another's bar, it takes a line
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.progress("Counting", 4) as advance:
        advance(4)
    shown = capsys.readouterr().err
    assert ("Counting" in shown, "\n" in shown) == (True, False)


def test_the_level_of_the_logger_silences_a_stage(caplog, capsys, dataset):
    vectors = torch.randn(sum(dataset.sizes), 4)
    for level, shown in ((logging.INFO, True), (logging.ERROR, False)):
        caplog.set_level(level, "debategraph")
        dg.evaluate(dataset, vectors=vectors, text_model=None)
        assert ("is unknown" in capsys.readouterr().err) == shown
