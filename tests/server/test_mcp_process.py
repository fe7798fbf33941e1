"""`amvl mcp` as a process, while its model is slow and noisy to load."""

import json
import os
import subprocess
import sys

import pytest

WORLD = "Đà Nẵng 서울 🎉"
SLOW_START = """
import os, pathlib, sys, time
from amvl.cli import main
from amvl.embedding._static import Static

gate, embed = pathlib.Path(sys.argv.pop(1)), Static.embed

def slowly(self, texts):
    while True:
        print("Downloading…")
        os.write(1, b"50%\\n")
        if gate.exists():
            return embed(self, texts)
        time.sleep(0.01)

Static.embed = slowly
main()
"""


def send(process, **message):
    line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False)
    process.stdin.write(f"{line}\n".encode())
    process.stdin.flush()


def answer(process):
    return json.loads(process.stdout.readline())


def remember(process):
    """Once the listing is answered, the call before it is under way."""
    call = {"name": "remember", "arguments": {"text": WORLD}}
    send(process, id=2, method="tools/call", params=call)
    send(process, id=3, method="tools/list")
    assert answer(process)["id"] == 3


@pytest.fixture
def loading(target, tmp_path):
    """Past its handshake. The model cannot load until the file "gate" exists."""
    command = [sys.executable, "-c", SLOW_START, tmp_path / "gate", "mcp", "--store", target]
    with (
        (tmp_path / "stderr").open("wb") as stderr,
        subprocess.Popen(
            [*command, "--embedder", "fast"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONUNBUFFERED": ""},
        ) as process,
    ):
        try:
            client = {"name": "test", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
            send(process, id=1, method="initialize", params=hello)
            assert answer(process)["result"]["serverInfo"]["name"] == "amvl"
            send(process, method="notifications/initialized")
            yield process
        finally:
            process.kill()


def test_stdout_holds_only_json_rpc_in_utf_8(loading, tmp_path, open_store):
    remember(loading)
    (tmp_path / "gate").touch()
    assert answer(loading)["result"]["structuredContent"]["text"] == WORLD
    assert (loading.communicate(timeout=20)[0], loading.returncode) == (b"", 0)
    assert b"Downloading" in (tmp_path / "stderr").read_bytes()
    assert [m.text for m in open_store(embedder="fast").scope("default").list()] == [WORLD]


@pytest.mark.parametrize("calling", [False, True], ids=["idle", "in a call"])
def test_closing_stdin_ends_it_though_the_model_never_loads(loading, tmp_path, calling):
    if calling:
        remember(loading)
    rest = loading.communicate(timeout=8)[0]
    assert all(json.loads(line)["id"] == 2 for line in rest.splitlines())
    assert loading.returncode == 0
    assert b"Traceback" not in (tmp_path / "stderr").read_bytes()


def test_the_log_names_the_store(loading, tmp_path, open_store):
    said = f"amvl: store {open_store(embedder='fast').location}, scope 'default', memories: 0"
    assert said.encode() in (tmp_path / "stderr").read_bytes()
