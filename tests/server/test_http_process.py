"""`amvl serve` as its own process."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import pytest

import amvl
from amvl.cli.app import run


@pytest.fixture
def start(target, monkeypatch):
    for name in ("AMVL_API_KEY", "AMVL_UPSTREAM_URL"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "amvl", "serve", "--port", "0", "--embedder", "fast"]
    with ExitStack() as stack:

        def start_one():
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(subprocess.Popen([*command, "--store", target], **pipes))
            stack.callback(process.kill)
            return process, process.stdout.readline().split()[-1]

        yield start_one


def wait_until_closed(address):
    for _ in range(3000):
        try:
            socket.create_connection(address).close()
        except ConnectionError:
            return
        time.sleep(0.01)
    pytest.fail("the server is still listening")


def test_first_start_graceful_stop_and_second_start(start, target):
    process, url = start()
    address = (urlsplit(url).hostname, urlsplit(url).port)
    assert address[0] == "127.0.0.1"
    secret = next(line.strip() for line in process.stdout if line.strip().startswith("amvl_"))
    headers = {"Authorization": f"Bearer {secret}", "X-Amvl-Scope": "zqxscope"}
    with httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http:
        id = http.post("/v1/memories", json={"text": "zqxtext tea"}).json()["id"]
        assert http.get("/openapi.json").status_code == 200
        assert http.get("/v1/memories/zqxid?scope=zqxscope").status_code == 404
        assert http.post("/v1/memories", json={"zqxfield": "zqxtext"}).status_code == 400

    body = json.dumps({"query": "zqxtext tea"}).encode()
    headers |= {"Host": "localhost", "Content-Length": len(body), "Expect": "100-continue"}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(address, 60) as link, link.makefile("rb") as replies:
        link.sendall(f"POST /v1/recall HTTP/1.1\r\n{head}\r\n".encode())
        assert b" 100 " in replies.readline()  # The request is now in flight.
        process.terminate()
        wait_until_closed(address)
        link.sendall(body)
        reply = replies.read()
    assert b" 200 OK" in reply
    assert b"zqxtext tea" in reply
    assert (process.stdout.read().strip(), process.wait(60)) == ("", 0)
    with amvl.open(target) as store:
        assert store.scope("zqxscope").get(id).uses == 1  # Closing wrote the last reward.
        assert store.check() == []

    process, _ = start()
    process.terminate()  # Before it has begun to serve.
    assert (process.stdout.read(), process.wait(60)) == ("", 0)
    with amvl.open(target) as store:
        assert store.keys.list() == [store.keys.find(secret)]


def test_a_port_in_use_is_a_clear_error(target, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert run(["serve", "--port", str(port), "--store", target]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert f"cannot listen on 127.0.0.1, port {port}" in err
    assert "in use" in err
