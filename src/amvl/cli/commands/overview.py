"""`amvl stats` and `amvl scopes`."""

from amvl import shapes
from amvl.cli import options, output, stores, tables
from amvl.records import DEFAULT_SCOPE


def stats(
    target: options.Store = None,
    scope: options.Scope = DEFAULT_SCOPE,
    as_json: options.Json = False,
) -> None:
    """Count a scope's memories by tier."""
    with stores.open_existing(target) as store:
        counts = shapes.stats(store.scope(scope).stats())
        embedder = None if stores.is_missing(target) else store.embedder
        where = stores.locate(target) if embedder is None else store.location
    about = {"store": where, "embedder": embedder, "scope": scope}
    if as_json:
        output.emit(about | counts)
    else:
        tables.fields(about | {name: f"{count:,}" for name, count in counts.items()})


def scopes(
    target: options.Store = None,
    scope: options.StoreWideScope = None,
    as_json: options.Json = False,
) -> None:
    """List the store's scopes."""
    with stores.open_existing(target) as store:
        names = store.scopes()
        if as_json:
            output.emit(names)
            return
        rows = ((f"{store.scope(name).stats().count:>9,}", name) for name in names)
        if not tables.table({" MEMORIES": 9}, "SCOPE", rows):
            output.note("No scopes yet. A scope begins with its first memory.")
