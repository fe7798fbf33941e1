"""What a caller from outside the process may reach. HTTP, chat and MCP all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from amvl.errors import Error, InvalidInput
from amvl.records import DEFAULT_SCOPE
from amvl.scope import Scope
from amvl.store import Store


class Forbidden(Error):
    """The key is valid, but not for this. The message is the same whether or not a scope exists."""


@dataclass(frozen=True, slots=True)
class Caller:
    _store: Store
    allowed: tuple[str, ...] | None = None
    """None is every scope."""
    read_only: bool = False
    named: str | None = None
    """The scope that the header or the query string names."""
    key_id: str = ""
    """Names the key. Empty for the master key, and where there is no key."""
    timezone: tzinfo | None = None
    """The zone of an MCP call that names none."""

    @property
    def own_scope(self) -> str | None:
        """The scope of a body that names none: the named one, or else the key's only one."""
        if self.named is None and self.allowed is not None and len(self.allowed) == 1:
            return self.allowed[0]
        return self.named

    @property
    def default_scope(self) -> str:
        return DEFAULT_SCOPE if self.own_scope is None else self.own_scope

    def scope(self, name: str | None = None, *, write: bool = False) -> Scope:
        if write:
            self._may_write()
        return self._store.scope(self._checked(name))

    def permit(self, *, write: bool) -> None:
        """Refuses what can be refused before the body is read."""
        if write:
            self._may_write()
        if self.named is not None:
            self._checked(self.named)

    def searching(self, name: str | None, names: Sequence[str] | None) -> tuple[Store, list[str]]:
        if names is None:
            return self._store, [self._checked(name)]
        if name is not None or self.named is not None:
            raise InvalidInput("give scope or scopes, not both")
        return self._store, [self._checked(each) for each in names]

    def scopes(self) -> list[str]:
        if self.allowed is None:
            return self._store.scopes()
        return sorted(self.allowed)

    def whole_store(self, *, write: bool = False) -> Store:
        if self.allowed is not None:
            raise Forbidden("this needs a key to every scope")
        if write:
            self._may_write()
        return self._store

    def _may_write(self) -> None:
        if self.read_only:
            raise Forbidden("this key is read-only")

    def _checked(self, name: str | None) -> str:
        if name is None:
            name = self.default_scope
        elif self.named not in (None, name):
            raise InvalidInput("the request names two different scopes")
        if self.allowed is not None and name not in self.allowed:
            raise Forbidden("this key is not for that scope; name one of its own")
        return name
