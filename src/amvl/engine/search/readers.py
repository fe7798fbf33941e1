"""Opens a request's scopes for reading, all on one snapshot."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from amvl.engine.search.request import Request
from amvl.engine.state import Engine
from amvl.index.reader import Reader
from amvl.records import Work
from amvl.storage import scopes


@contextmanager
def open_readers(engine: Engine, request: Request, work: Work) -> Iterator[list[Reader]]:
    """One for each scope that exists. Their caches stay locked until the search has ended."""
    caches = {name: engine.caches.of(name) for name in request.scopes}
    with ExitStack() as held:
        for name in sorted(caches):  # In one order, or two requests could deadlock.
            held.enter_context(caches[name].lock)
        tx, readers = held.enter_context(engine.database.read()), []
        try:
            for name, cache in caches.items():
                if (scope := scopes.load(tx, name)) is None:
                    cache.clear()
                    continue
                request.config.confirm(scope.generation)
                work.pending_vectors += scope.pending
                readers.append(Reader(tx, scope, cache, request.config.saved.dim, work))
            yield readers
        except BaseException:  # An interrupt may have left a cache half updated.
            for cache in caches.values():
                cache.clear()
            raise
        finally:
            for name, cache in caches.items():
                engine.caches.account(name, cache, request.policy.cache_mb << 20)
