"""`amvl serve` as its own process."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import islice
from urllib.parse import urlsplit

import httpx2
import pytest
from upstream import Upstream

import amvl
from amvl.cli.app import run


@pytest.fixture
def start(target, monkeypatch):
    for name in ("AMVL_API_KEY", "AMVL_UPSTREAM_URL"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "amvl", "serve", "--port", "0", "--embedder", "fast"]
    with ExitStack() as stack:

        def start_one(*options):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            arguments = [*command, "--store", target, *options]
            process = stack.enter_context(subprocess.Popen(arguments, **pipes))
            stack.callback(process.kill)
            return process, process.stdout.readline().split()[-1]

        yield start_one


def printed_keys(process):
    return islice((line.strip() for line in process.stdout if line.strip().startswith("amvl_")), 2)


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
    secret, personal = printed_keys(process)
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
        assert set(store.keys.list()) == {store.keys.find(secret), store.keys.find(personal)}


def test_one_person_chats_with_the_key_from_the_first_start(start, target):
    with amvl.open(target, embedder="fast") as store:
        store.scope("default").add("I live in Oslo")
    body = {"messages": [{"role": "user", "content": "Where do I live?"}]}
    with Upstream() as upstream:
        process, url = start("--upstream", upstream.url)
        with httpx2.Client(base_url=url, timeout=60, trust_env=False) as http:
            whole, personal = (
                http.post("/v1/chat/completions", json=body, headers={"Authorization": bearer})
                for bearer in map("Bearer {}".format, printed_keys(process))
            )
    assert (whole.status_code, personal.status_code) == (400, 200)
    assert "I live in Oslo" in upstream.requests[0].json["messages"][0]["content"]


def test_a_store_with_no_personal_key_is_told_how_to_make_one(start, target):
    with amvl.open(target, embedder="fast") as store:
        key, _ = store.keys.create()
        with Upstream() as upstream:
            process, _ = start("--upstream", upstream.url)
            assert "amvl keys create --scope default" in process.stdout.readline()
        assert store.keys.list() == [key]


def test_a_port_in_use_is_a_clear_error(target, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert run(["serve", "--port", str(port), "--store", target]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert f"cannot listen on 127.0.0.1, port {port}" in err
    assert "in use" in err
