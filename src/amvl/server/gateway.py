"""The way in for every request that needs a key: admit it, read its body, check its key, run it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from hmac import compare_digest
from typing import TypeVar
from urllib.parse import unquote_to_bytes

from starlette.requests import ClientDisconnect, Request

from amvl import arguments, limits
from amvl.access import Caller
from amvl.engine.keys import digest
from amvl.engine.store import Store, searches_instantly
from amvl.errors import InvalidInput
from amvl.server.lanes import Lane
from amvl.server.metrics import Metrics
from amvl.server.refusals import Refusal
from amvl.server.settings import Settings

T = TypeVar("T")

SCOPE_HEADER = "x-amvl-scope"
_THREADS = 8  # More only help while a remote embedder or database keeps them waiting.
_HELD_BYTES = 8 * limits.BODY_BYTES
_BODY_SECONDS = 60
_FEW_HITS = 64


def _decoded(raw: bytes, what: str) -> str:
    try:
        return unquote_to_bytes(raw).decode()
    except UnicodeDecodeError:
        raise InvalidInput(f"{what} must be percent-encoded UTF-8") from None


def header_text(request: Request, name: str) -> str | None:
    """A header is ASCII, so other text travels in it percent-encoded."""
    value = request.headers.get(name)
    return None if value is None else _decoded(value.encode("latin-1"), f"the {name} header")


def check_query(request: Request) -> None:
    """Where it can hold only a scope. A mistyped one must not mean the default."""
    if request.scope["query_string"] and (unknown := request.query_params.keys() - {"scope"}):
        raise InvalidInput(f"the query string takes only scope here, not {min(unknown)[:200]!r}")


class Gateway:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics(store)
        self.reads = Lane("read", _THREADS, settings.max_queue)
        self.writes = Lane("write", _THREADS, settings.max_queue)
        self._store = store
        self._master = None if settings.master_key is None else digest(settings.master_key)
        self._seen: set[str] = set()
        """Keys that were valid when last used. They may send a body; each call checks again."""
        self._held_bytes = 0

    def close(self) -> None:
        self.reads.close()
        self.writes.close()

    @asynccontextmanager
    async def body(self, request: Request, lane: Lane) -> AsyncIterator[bytes]:
        """Only a caller with a key can make the server hold a body, and only so many bytes."""
        secret = _secret(request)
        lane.admit()
        if digest(secret) not in self._seen:
            await self.reads.run(lambda: self.caller(request))
        if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
            raise _too_large()
        chunks: list[bytes] = []
        size = 0
        try:
            try:
                async with asyncio.timeout(_BODY_SECONDS):
                    async for chunk in request.stream():
                        size += len(chunk)
                        self._held_bytes += len(chunk)
                        if size > limits.BODY_BYTES:
                            raise _too_large()
                        if self._held_bytes > _HELD_BYTES:
                            raise Refusal(429, "too many large requests at once; try again shortly")
                        chunks.append(chunk)
            except (TimeoutError, ClientDisconnect):
                raise Refusal(408, f"the body did not arrive in {_BODY_SECONDS} s") from None
            chunks = [b"".join(chunks)]
            yield chunks[0]
        finally:
            self._held_bytes -= size

    async def run(self, request: Request, lane: Lane, work: Callable[[Caller, bytes], T]) -> T:
        async with self.body(request, lane) as body:
            return await lane.run(lambda: work(self.caller(request), body))

    def is_instant(self, body: object) -> bool:
        """Whether this is an ordinary search that needs neither a model nor the network."""
        return (
            isinstance(body, arguments.Recall)
            and (body.budget, body.scopes, body.where) == (None, None, None)
            and body.k <= _FEW_HITS
            and searches_instantly(self._store, embeds=body.vector is None)
        )

    def caller(self, request: Request) -> Caller:
        """Blocks: the store is asked every time, so that a revoked key fails at once."""
        hashed = digest(secret := _secret(request))
        if self._master is not None and compare_digest(hashed, self._master):
            allowed, read_only, key_id = None, False, ""
        elif key := self._store.keys.find(secret):
            allowed, read_only, key_id = key.scopes, key.read_only, key.id
        else:
            self._seen.discard(hashed)
            raise Refusal(401, "that key is unknown or revoked")
        self._seen.add(hashed)
        return Caller(self._store, allowed, read_only, _named_scope(request), key_id)


def _secret(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal(401, "send a key in the header 'Authorization: Bearer KEY'")
    return secret.strip()


def _named_scope(request: Request) -> str | None:
    names = set()
    if query := request.scope["query_string"]:
        _decoded(query, "the query string")  # Or two names could decode to one.
        names.update(request.query_params.getlist("scope"))
    if (header := header_text(request, SCOPE_HEADER)) is not None:
        names.add(header)
    if len(names) > 1:
        raise InvalidInput("the request names two different scopes")
    return names.pop() if names else None


def _too_large() -> Refusal:
    return Refusal(413, f"a body may have at most {limits.BODY_BYTES:,} bytes")
