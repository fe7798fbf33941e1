"""What reaches the terminal, or the pipe."""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import amvl
from amvl import shapes
from amvl.cli import output, progress, tables

AWKWARD = "[bold]x[/nope] :smile: \x1b[31m \x9b \u202e"
AMVL = [sys.executable, "-m", "amvl"]


def test_users_text_stays_text(cli):
    scope = ("--scope", AWKWARD)
    id = cli.add(AWKWARD, *scope, "--speaker", AWKWARD, "--metadata", json.dumps({AWKWARD: 1}))
    for command in (
        ["list"],
        ["get", id],
        ["history", id],
        ["recall", "smile", "--scope", "other"],
        ["context", "smile"],
        ["stats"],
        ["scopes"],
        ["get", AWKWARD],
        ["list", AWKWARD],
        ["list", "--store", AWKWARD],
        ["list", "--json"],
    ):
        result = cli(*command, *scope)
        shown = result.out + result.err
        assert "[bold]x[/nope] :smile:" in shown, command
        assert not set(shown) & set("\x1b\x9b\u202e"), command
    assert cli.texts(*scope) == [AWKWARD]


@pytest.mark.parametrize("width", [60, 80, 120])
def test_tables_fit_the_terminal_with_whole_ids(cli, monkeypatch, width):
    ids = [cli.add(text) for text in ("tea " * 300, "绿茶" * 100, "x" * 300, "a\nb")]
    monkeypatch.setattr(output, "columns", lambda: width)
    for command in (["list"], ["recall", "tea"]):
        shown = cli(*command).out
        assert all(id in shown for id in ids)
        assert max(map(tables.cells_of, shown.splitlines())) <= width


def test_in_a_pipe_a_memory_is_one_whole_line(cli):
    cli.add("tea " * 100 + "\nend")
    _, line = cli("list").out.splitlines()
    assert line.endswith("tea " * 100 + "\\nend")


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_list_prints_before_it_has_read_everything(cli, monkeypatch, form):
    id, whole = cli.add("tea"), amvl.Scope.list

    def cut_short(scope, **arguments):
        yield from whole(scope, **arguments)
        raise amvl.StorageError("the disk failed")

    monkeypatch.setattr(amvl.Scope, "list", cut_short)
    result = cli("list", *form)
    assert result.status == 1
    assert id in result.out


def test_a_warning_is_one_line_beside_pure_json(cli):
    cli.add("always answer in French " * 20, "--pinned")
    result = cli("context", "hello", "--max-tokens", "20", "--json")
    assert json.loads(result.out)["omitted_pins"] == 1
    assert result.err == "amvl: warning: 1 of 1 pinned memories did not fit in the context\n"


def test_progress_goes_to_stderr(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.bar("Embedding", 4) as advance:
        advance(4)
    out, err = capsys.readouterr()
    assert (out, "4/4" in err) == ("", True)


def test_a_stdout_that_is_not_utf8(cli):
    cli.add(text := "Đà Nẵng 서울 🎉")
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\\uc11c" in subprocess.check_output([*AMVL, "list"], env=narrow)
    [memory] = json.loads(subprocess.check_output([*AMVL, "list", "--json"], env=narrow))
    assert memory["text"] == text


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe in another way")
def test_a_closed_pipe_is_quiet(cli):
    cli.add("tea")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as stdout:
        done = subprocess.run([*AMVL, "list"], stdout=stdout, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("command", [["list"], ["export", "-"]])
def test_a_full_stdout_is_one_line_of_error(cli, command):
    cli.add("tea")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*AMVL, *command], stdout=full, stderr=subprocess.PIPE, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "No space left" in line) == (1, True)


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("--help", {"numpy", "rich"}), ("list", {"rich", "onnxruntime", "tokenizers", "asyncio"})],
)
def test_start_up_leaves_out_slow_imports(cli, command, unwanted):
    cli.add("tea")
    code = f"import sys; from amvl.cli.app import run; run([{command!r}]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]
    assert not unwanted & set(loaded.split())


def test_shapes_have_every_field_and_are_plain_json(scope):
    memory = scope.add("green tea", pinned=True)
    found = scope.recall("green tea")
    for shape, record in (
        (shapes.memory, memory),
        (shapes.hit, found[0]),
        (shapes.work, found.work),
        (shapes.recall, found),
        (shapes.context, scope.context("tea")),
        (shapes.stats, scope.stats()),
        (shapes.page, scope.page()),
    ):
        made = shape(record)
        derived = {"tokens"} if record is memory else set()
        assert set(made) == {field.name for field in dataclasses.fields(record)} | derived
        assert json.loads(json.dumps(made, allow_nan=False)) == made
