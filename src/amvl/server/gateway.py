"""The way in for every request that needs a key: check its key, read its body, run it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from hmac import compare_digest
from typing import TypeVar
from urllib.parse import unquote_to_bytes

from starlette.requests import Request
from starlette.responses import Response

from amvl.api import arguments
from amvl.api.access import Caller, Forbidden
from amvl.engine.admin.keys import digest
from amvl.errors import InvalidInput
from amvl.records import Key
from amvl.server.bodies import Bodies
from amvl.server.delivery import PIECE_BYTES, UNREAD_BYTES, Delivery
from amvl.server.lanes import BULK_WAIT_SECONDS, Lane
from amvl.server.metrics import Metrics
from amvl.server.refusals import Refusal
from amvl.server.settings import Settings
from amvl.server.shares import Owner, Shares
from amvl.store import Store, mark_served, searches_instantly

T = TypeVar("T")

SCOPE_HEADER = "x-amvl-scope"
_BULK_BYTES = 8192  # Less text than this is embedded in a moment.
_FEW_HITS = 64
_MOST_LOOKUPS = 512
_OWNER = "amvl.owner"


def _decoded(raw: bytes, what: str) -> str:
    try:
        return unquote_to_bytes(raw).decode()
    except UnicodeDecodeError:
        raise InvalidInput(f"{what} must be percent-encoded UTF-8") from None


def header_text(request: Request, name: str) -> str | None:
    """A header is ASCII, so other text travels in it percent-encoded."""
    values = set(request.headers.getlist(name))
    if len(values) > 1:
        raise InvalidInput(f"the request has two different {name} headers")
    return _decoded(values.pop().encode("latin-1"), f"the {name} header") if values else None


def check_query(request: Request) -> None:
    """Where it can hold only a scope. A mistyped one must not mean the default."""
    if request.scope["query_string"] and (unknown := request.query_params.keys() - {"scope"}):
        raise InvalidInput(f"the query string takes only scope here, not {min(unknown)[:200]!r}")


class Gateway:
    def __init__(self, store: Store, settings: Settings) -> None:
        mark_served(store)
        self.settings = settings
        self.metrics = Metrics(store)
        self.bodies = Bodies()
        self._unread = unread = Shares(UNREAD_BYTES, "room for replies that wait to be read")
        # Each kind of work has threads of its own, so that none waits behind a slower kind.
        # More threads only help while a remote embedder or database keeps them waiting.
        self.reads = Lane("read", 12, settings.max_queue, unread)
        self.writes = Lane("write", 8, settings.max_queue, unread)
        self._bulk = Lane("bulk", 4, settings.max_queue, unread, BULK_WAIT_SECONDS)
        self._key_checks = Lane("key", 4, 0, unread)
        self._store = store
        self._master = None if settings.master_key is None else digest(settings.master_key)
        self._seen: dict[str, Key] = {}
        """Keys that were valid when last used. They may send a body; each call checks again."""
        self._lookups: dict[str, asyncio.Task[Key | None]] = {}
        """For each key, a lookup that has yet to begin."""

    def close(self) -> None:
        for lane in (self.reads, self.writes, self._bulk, self._key_checks):
            lane.close()

    def lane(self, *, writes: bool, size: int) -> Lane:
        """The lane for a request whose body has `size` bytes."""
        if not writes:
            return self.reads
        return self._bulk if size > _BULK_BYTES else self.writes

    async def admit(
        self, request: Request, permit: Callable[[Caller], object] = lambda caller: None
    ) -> Caller:
        """Before the body is read. The key may since have been revoked: work must use `caller`."""
        hashed = digest(_secret(request))
        if (key := self._seen.get(hashed)) or self._is_master(hashed):
            with suppress(Forbidden):  # A revoked key must be told that it is.
                permit(caller := self._caller(request, key))
                return caller
        permit(caller := await self.checked(request))
        return caller

    async def checked(self, request: Request) -> Caller:
        """`caller`, for the event loop. A burst on one key shares the next lookup to begin."""
        hashed = digest(secret := _secret(request))
        if self._is_master(hashed):
            return self._caller(request, None)

        def look_up() -> Key | None:
            del self._lookups[hashed]  # Whoever comes later may come after a revocation.
            return self._key(secret)

        if (lookup := self._lookups.get(hashed)) is None:
            if len(self._lookups) >= _MOST_LOOKUPS and hashed not in self._seen:
                raise Refusal(429, "too many new keys wait to be checked; try again shortly")
            queued = self._key_checks.insist(look_up, Owner(hashed, None))
            lookup = self._lookups[hashed] = asyncio.create_task(queued)
        return self._caller(request, await asyncio.shield(lookup))

    def owner(self, request: Request, caller: Caller, scope: str | None = None) -> Owner:
        """Whose shares the request and its reply count against.

        Until its scope is known, a request is a scope of its own. So those that are stuck do
        not use up the share of others that are yet to say which scope they are for.
        """
        owner = Owner(caller.key_id, scope or caller.own_scope or object())
        request.scope[_OWNER] = owner
        return owner

    def require_room_for(self, reply: Response, owner: Owner) -> None:
        """For a read, which can be asked again. A write's reply is sent whatever its size."""
        if (size := len(reply.body)) > PIECE_BYTES:
            self._unread.require(owner, min(size, UNREAD_BYTES // 2))

    def deliver(self, request: Request, reply: Response) -> Response:
        is_large = len(getattr(reply, "body", b"")) > PIECE_BYTES  # A stream has no body.
        if is_large and (owner := request.scope.get(_OWNER)):
            return Delivery(reply, self._unread, owner)
        return reply

    async def run(self, request: Request, lane: Lane, work: Callable[[Caller, bytes], T]) -> T:
        """For work that needs nothing parsed for it."""
        owner = self.owner(request, await self.admit(request))
        async with self.bodies.parsed(request, owner, bytes) as (body, _):
            return await lane.run(lambda: work(self.caller(request), body), owner)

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
        return self._caller(request, self._key(_secret(request)))

    def _key(self, secret: str) -> Key | None:
        """None is the master key."""
        if self._is_master(hashed := digest(secret)):
            return None
        if (key := self._store.keys.find(secret)) is None:
            self._seen.pop(hashed, None)
            raise Refusal(401, "that key is unknown or revoked")
        self._seen[hashed] = key
        return key

    def _is_master(self, hashed: str) -> bool:
        return self._master is not None and compare_digest(hashed, self._master)

    def _caller(self, request: Request, key: Key | None) -> Caller:
        if key is None:
            return Caller(self._store, named=_named_scope(request))
        return Caller(self._store, key.scopes, key.read_only, _named_scope(request), key.id)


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
