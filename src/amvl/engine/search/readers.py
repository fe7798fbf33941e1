"""Opens a request's scopes for reading, all on one snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager

from amvl.engine.search.request import Request
from amvl.engine.state import Engine
from amvl.index.reader import Reader
from amvl.records import Work
from amvl.storage import scopes


@contextmanager
def open_readers(engine: Engine, request: Request, work: Work) -> Iterator[list[Reader]]:
    """One for each scope that exists. Their caches stay locked until the search has ended."""
    caches = {name: engine.caches.of(name) for name in request.scopes}
    locked, readers = [], []
    try:
        for name in sorted(caches):  # In one order, or two requests could deadlock.
            caches[name].lock.acquire()
            locked.append(name)
        with engine.database.read() as tx:
            for name, cache in caches.items():
                cache.requests += 1
                if (scope := scopes.load(tx, name)) is None:
                    cache.clear()
                    continue
                request.config.confirm(scope.generation)
                work.pending_vectors += scope.pending
                readers.append(Reader(tx, scope, cache, request.config.saved.dim, work))
            yield readers
    except BaseException:  # An interrupt may have left a cache half updated.
        for name in locked:
            caches[name].clear()
        raise
    finally:
        for name in locked:
            try:
                engine.caches.account(name, caches[name], request.policy.cache_mb << 20)
            finally:
                caches[name].lock.release()
