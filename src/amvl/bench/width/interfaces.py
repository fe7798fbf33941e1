"""Each interface as a function from a name and arguments to a call that is ready to be timed."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from urllib.parse import urlencode

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import amvl
from amvl.bench.http import remote
from amvl.bench.timing import Call
from amvl.bench.width.operations import Arguments
from amvl.bench.width.subject import Subject
from amvl.errors import Error

Bind = Callable[[str, Arguments], Call]


def python(*arguments: str, stdin: str = "") -> None:
    done = subprocess.run([sys.executable, *arguments], input=stdin.encode(), capture_output=True)
    if done.returncode:
        raise Error(f"{' '.join(arguments)} failed: {done.stderr.decode(errors='replace')}")


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _library(subject: Subject, name: str, arguments: Arguments) -> Call:
    if name == "open":
        return lambda: amvl.open(subject.store.location).close()
    return partial(getattr(subject.scope, name), **arguments)


def _cli(subject: Subject, name: str, arguments: Arguments) -> Call:
    words, stdin = [*name.split(), "--store", subject.store.location, "--json"], ""
    for field, value in arguments.items():
        if field == "id" or (name, field) == ("current", "key"):
            words.append(value)
        elif field in ("text", "query"):
            words, stdin = [*words, "-"], value
        else:
            words += [f"--{field}"] if value is True else [f"--{field}", _plain(value)]
    return partial(python, "-m", "amvl", *words, stdin=stdin)


@contextmanager
def http(path: str) -> Iterator[Bind]:
    def bind(name: str, arguments: Arguments) -> Call:
        method, route = name.format(**arguments).split()
        rest = {field: value for field, value in arguments.items() if f"{{{field}}}" not in name}
        if method in ("POST", "PATCH"):
            return partial(server.call, route, json.dumps(rest).encode(), method)
        query = urlencode({field: _plain(value) for field, value in rest.items()})
        return partial(server.call, f"{route}?{query}", None, method)

    with remote.serving(path) as server:
        yield bind


@contextmanager
def mcp(path: str) -> Iterator[Bind]:
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "amvl", "mcp", "--store", path]
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def send(name: str, arguments: Arguments) -> object:
            result = portal.call(client.call_tool, name, arguments)
            if result.is_error:
                raise Error(f"{name} failed: {result.content}")
            return result.structured_content

        def bind(name: str, arguments: Arguments) -> Call:
            return partial(send, name, {f: v for f, v in arguments.items() if f != "newest_first"})

        yield bind


INTERFACES: dict[str, Callable[[Subject], AbstractContextManager[Bind]]] = {
    "library": lambda subject: nullcontext(partial(_library, subject)),
    "cli": lambda subject: nullcontext(partial(_cli, subject)),
    "http": lambda subject: http(subject.store.location),
    "mcp": lambda subject: mcp(subject.store.location),
}
