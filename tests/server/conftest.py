import asyncio
import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx2
import pytest

from amvl.server import running
from amvl.server.app import create_app
from amvl.server.settings import Settings

MASTER_KEY = "master-key"


class Served:
    """A running server. `http` calls it with a key to every scope."""

    def __init__(self, store, url, clients):
        self.store, self.url, self.key, self._clients = store, url, MASTER_KEY, clients
        self.http = self.client(MASTER_KEY)

    def client(self, key):
        headers = {} if key is None else {"Authorization": f"Bearer {key}"}
        client = httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        return self._clients.enter_context(client)

    def new_key(self, *scopes, read_only=False):
        return self.store.keys.create(scopes=scopes or None, read_only=read_only)[1]


@contextmanager
def _serving(app):
    server = running.server_for(app)
    with running.listen("127.0.0.1", 0) as listener:
        url = running.address(listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.005)
            yield url
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def host(open_store, monkeypatch):
    """Serves any ASGI application on loopback until the test ends, and returns its URL."""
    # Uvicorn sleeps 0.1 s twice as it stops, which is longer than most tests take.
    hasty = vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 5)}
    monkeypatch.setattr("uvicorn.server.asyncio", SimpleNamespace(**hasty))
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(_serving(app))


@pytest.fixture
def serve(host, open_store):
    """Starts a server. Takes a store, and the fields of `Settings`."""
    with ExitStack() as clients:

        def start(store=None, **settings):
            store = store or open_store()
            app = create_app(store, Settings(master_key=MASTER_KEY, **settings))
            return Served(store, host(app), clients)

        yield start


@pytest.fixture
def served(serve):
    return serve()
