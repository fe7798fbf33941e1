"""Each example runs against a scripted model, or a server, on loopback."""

import io
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from upstream import Text, ToolCall, Upstream

import amvl

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _offline(monkeypatch, _away_from_the_real_store):
    amvl.open(embedder="fast").close()  # The examples then need no download.
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def upstream(monkeypatch):
    with Upstream() as upstream:
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            monkeypatch.setenv(name, upstream.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        yield upstream


@pytest.fixture
def run(monkeypatch, capsys):
    def run_one(name, said):
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{said}\n"))
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.strip()

    return run_one


@pytest.mark.parametrize("name", ["openai_loop.py", "langgraph_agent.py"])
def test_a_second_run_is_told_what_the_first_heard(name, upstream, run):
    upstream.script(Text("Noted."), Text("Miso."))
    assert run(name, "My cat is called Miso.") == "Noted."
    assert run(name, "What is my cat called?") == "Miso."
    first, second = (request.json["messages"][0]["content"] for request in upstream.requests)
    assert "Miso" not in first and "My cat is called Miso." in second


def test_the_agents_sdk_remembers_and_recalls(upstream, run):
    upstream.script(ToolCall("remember", {"fact": "The cat is called Miso"}), Text("Noted."))
    upstream.script(ToolCall("recall", {"query": "what the cat is called"}), Text("Miso."))
    assert run("openai_agents.py", "My cat is called Miso.") == "Noted."
    assert run("openai_agents.py", "What is my cat called?") == "Miso."
    assert "The cat is called Miso" in upstream.requests[-1].json["messages"][-1]["content"]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl(monkeypatch):
    monkeypatch.delenv("AMVL_UPSTREAM_URL", raising=False)
    monkeypatch.setenv("AMVL_API_KEY", key := "a-key-for-this-test-only")
    command = [sys.executable, "-m", "amvl", "serve", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            env = os.environ | {"AMVL_URL": url, "AMVL_KEY": key}
            shown = subprocess.check_output(["sh", EXAMPLES / "curl.sh"], env=env, text=True)
        finally:
            server.terminate()
    added, recalled, context, listed = map(json.loads, shown.splitlines())
    assert added["id"] == listed["memories"][0]["id"]
    assert len(recalled["hits"]) == 1 and "4417" in context["text"]
