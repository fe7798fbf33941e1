"""`Store.keys`: who may call the server. Keys live in the store, so every gateway shares them."""

import hashlib
import os
from collections.abc import Sequence

from amvl import limits
from amvl._util import times, validation
from amvl.engine.state import Engine
from amvl.errors import InvalidInput, NotFound
from amvl.records import Key
from amvl.storage import keys


def digest(secret: str) -> str:
    # A secret has 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def create(
        self, *, scopes: Sequence[str] | None = None, read_only: bool = False, name: str = ""
    ) -> tuple[Key, str]:
        """A key to `scopes`, or to every scope, and its secret, which cannot be read again."""
        if scopes is not None and (not isinstance(scopes, list | tuple) or not scopes):
            raise InvalidInput("scopes must be a list of at least one name, or None for all")
        names = (validation.name("a scope's name", scope) for scope in scopes or ())
        key = Key(
            os.urandom(6).hex(),
            validation.string("the key's name", name, limits.NAME_CHARS),
            tuple(dict.fromkeys(names)) or None,
            validation.flag("read_only", read_only),
            times.to_datetime(self._engine.now()),
        )
        secret = f"amvl_{os.urandom(24).hex()}"
        with self._engine.database.write() as tx:
            keys.insert(tx, digest(secret), key)
        return key, secret

    def find(self, secret: str) -> Key | None:
        if not isinstance(secret, str):
            raise validation.wrong_type("the secret", "text", secret)
        with self._engine.database.read() as tx:
            return keys.find(tx, digest(secret))

    def list(self) -> list[Key]:
        with self._engine.database.read() as tx:
            return keys.every(tx)

    def revoke(self, id: str) -> None:
        """The next request with this key, to any gateway, is refused."""
        with self._engine.database.write() as tx:
            if not keys.delete(tx, validation.name("the key's id", id)):
                raise NotFound(f"there is no key with the id {id!r}")
