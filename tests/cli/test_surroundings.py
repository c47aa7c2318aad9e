"""A narrow encoding, Ctrl-C and a full disk give no traceback."""

import os
import subprocess
import sys

import pytest

from tests.helpers import SAMPLE, post, write_rows

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def ingest_after(setup, folder):
    """The command line, with ``setup`` defining the ``work`` that stands in for the reading."""
    code = (
        f"{setup}\nimport debategraph.ingestion.reading as reading\nreading.ingest = work\n"
        "from debategraph.cli import main\nmain()"
    )
    return python("-c", code, "ingest", SAMPLE[0], "-o", folder / "out.xlsx")


def test_a_character_that_the_output_cannot_hold_is_escaped(tmp_path):
    path = write_rows(tmp_path / "d", [post(title="∆ 😀")])
    result = python("-m", "debategraph", "ingest", path, "--dry-run", PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stderr) == (0, "")
    assert r"\u2206 \U0001f600" in result.stdout
    code = "from debategraph.progress import say; say(chr(0x2206))"
    assert python("-c", code, PYTHONIOENCODING="cp1252").stdout == "\\u2206\n"


@posix
def test_ctrl_c_inside_duckdb_ends_quietly(tmp_path):
    setup = """
import duckdb, os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
def work(*inputs, **options):
    db = duckdb.connect(config={"threads": 1})
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    db.sql("SELECT sum(hash(i)) FROM range(10_000_000_000) t(i)").fetchall()
"""
    result = ingest_after(setup, tmp_path)
    assert (result.returncode, result.stderr) == (130, "")


@posix
@pytest.mark.parametrize(
    "write",
    [
        "save_tensors(model.state_dict(), stage / 'model.safetensors')",
        "save_pretrained(model, stage)",
    ],
)
def test_weights_are_written_like_other_files(tmp_path, write):
    setup = f"""
import os, resource, transformers
from debategraph.storage.formats import TEXT_MODEL
from debategraph.storage.outputs import staged_folder
from debategraph.storage.weights import save_tensors
from debategraph.text.hub import save_pretrained
def work(*inputs, output, **options):
    os.umask(0o027)
    model = transformers.BertModel(transformers.BertConfig(hidden_size=12, num_hidden_layers=1))
    with staged_folder(output, TEXT_MODEL) as stage:
        {write}
        print(oct((stage / "model.safetensors").stat().st_mode), flush=True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
        {write}
"""
    result = ingest_after(setup, tmp_path)
    [line] = result.stderr.splitlines()
    assert "no room to write it" in line
    assert result.stdout == "0o100640\n"
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])


@posix
@pytest.mark.parametrize("rows", [1, 500])
def test_a_full_disk_under_a_workbook_is_one_line(tmp_path, rows):
    setup = f"""
import resource
from debategraph.studies.audit.sheets import Draw, Item, write_sheet
from debategraph.storage.outputs import staged_file
def work(*inputs, output, **options):
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
    with staged_file(output) as stage:
        write_sheet([Item("p", "a", "Trams", "Yes?", "No.")] * {rows}, Draw(0, 1, 9), stage)
"""
    result = ingest_after(setup, tmp_path)
    [line] = result.stderr.splitlines()
    assert "out.xlsx: no room to write it" in line
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
