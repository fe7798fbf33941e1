"""Vectors for the memories that have none yet: after an import, a new embedder or an outage."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from amvl import embedding
from amvl.embedding import Embedder
from amvl.engine import drafts
from amvl.engine.core import Engine, Setup, dimensions
from amvl.engine.vectoriser import Vectoriser
from amvl.engine.writer import by_shelf, editing
from amvl.errors import EmbeddingError, MissingExtra
from amvl.index import entries
from amvl.lifecycle.value import Seat
from amvl.storage import scopes
from amvl.storage.memories import Memories, Stored
from amvl.storage.schema import slot_range

_AT_ONCE = 1024
_FAILURES_IN_A_ROW = 4
_TRIAL = "A text to show that the embedder works."


class Stalled(EmbeddingError):
    """Some memories are still without vectors."""


def _embed(vectoriser: Vectoriser, rows: list[Stored]) -> dict[int, list[bytes]]:
    """Vectors by row. A text that the embedder refuses must not hold up the others."""
    made: dict[int, list[bytes]] = {}
    failures = 0
    with suppress(EmbeddingError):
        vectors = drafts.embed_passages(vectoriser, [row.text for row in rows], [None] * len(rows))
        return {row.seq: own for row, own in zip(rows, vectors, strict=True)}
    for row in rows:
        try:
            [made[row.seq]] = drafts.embed_passages(vectoriser, [row.text], [None])
            failures = 0
        except EmbeddingError as error:
            vectoriser.last_failure = str(error)
            if (failures := failures + 1) == _FAILURES_IN_A_ROW:
                break
    return made


def _works(vectoriser: Vectoriser) -> bool:
    """Tells a run of refused texts from an outage."""
    with suppress(EmbeddingError):
        vectoriser.embed([_TRIAL])
        return True
    return False


def _fill(
    engine: Engine, name: str, after: int, count: int, wait: bool, setup: Setup
) -> tuple[int, int]:
    """Embed up to `count` rows from `after` on. Returns how many, and where to go on from."""
    with engine.database.read() as tx:
        if (scope := scopes.load(tx, name)) is None or not scope.pending:
            return 0, 0
        setup.confirm(scope.generation)
        rows = Memories(tx, scope.id).pending(after, count)
    if not (made := _embed(setup.vectoriser, rows)):
        return 0, rows[:_FAILURES_IN_A_ROW][-1].seq if rows else 0
    texts = {row.seq: row.text for row in rows}
    with engine.database.write(durable=False, wait=wait) as tx:
        if (latest := scopes.lock(tx, name)) is None or latest.id != scope.id:
            return 0, 0
        with editing(tx, latest, setup, engine.now()) as writer:
            # They may have been changed or deleted while the embedder ran.
            ready = [
                r for r in writer.memories.by_seq(made) if r.pending and r.text == texts[r.seq]
            ]
            items = writer.load(ready)
            for row, own in items:
                for entry, vector in zip(own, made[row.seq], strict=True):
                    entry.vector = vector
                    writer.changes.entries.add(entry.id)
                if row.worth.seat >= Seat.NEW:
                    writer.changes.seat(row.seq, hot=True)
            entries.write(tx, latest.id, (entry for _, own in items for entry in own))
            for shelf, shelved in by_shelf(items):
                writer.indexer.edit_vectors(shelf, writer.batch(shelved), remove=False)
            writer.memories.mark_embedded(ready)
            latest.pending -= len(ready)
    return len(ready), max(made)


def some(engine: Engine, setup: Setup, name: str, count: int, *, wait: bool) -> bool:
    """One slice for a scope, going on from the last. False if it got nowhere."""
    if not setup.vectoriser.available:
        return False
    cursors = setup.vectoriser.cursors
    with suppress(MissingExtra):
        done, after = _fill(engine, name, cursors.pop(name, 0), count, wait, setup)
        if after:
            cursors[name] = after
        return done > 0
    return False


def run(engine: Engine, progress: Callable[[int], None]) -> int:
    """Embed all that is pending, and return how many. Raises `Stalled` if any is left."""
    vectoriser, total = engine.refresh().vectoriser, 0
    with engine.database.read() as tx:
        names = scopes.with_pending(tx)
    if names and not vectoriser.available:
        vectoriser.embedder()  # Raises, with what to do about it.
    for name in names:
        after, fruitless = 0, 0
        while fruitless < _FAILURES_IN_A_ROW:
            done, after = engine.run(partial(_fill, engine, name, after, _AT_ONCE, True))
            total += done
            fruitless = 0 if done or not after or _works(engine.setup.vectoriser) else fruitless + 1
            progress(done)
            if not after:
                break
    with engine.database.read() as tx:
        left = sum(scopes.with_pending(tx).values())
    if left and (cause := engine.setup.vectoriser.last_failure):
        raise Stalled(f"{left:,} memories still have no vectors: {cause}")
    return total


def switch(engine: Engine, embedder: Embedder) -> None:
    """Drop every vector, in one transaction. Text stays findable by keyword until they return."""
    dim, known = dimensions(embedder), engine.refresh().saved
    if (embedder.name, dim) == (known.embedder, known.dim):  # Resuming an interrupted switch.
        engine.adopt(known, Vectoriser(known, embedder))
        return
    embedding.embed(embedder, [_TRIAL])
    with engine.database.write(whole_store=True) as tx:
        saved = engine.change_settings(tx, embedder=embedder.name, dim=dim)
        for (scope,) in tx.rows("SELECT id FROM scope_names"):
            scopes.clear_table(tx, "nodes", scope)
            scopes.clear_table(tx, "placements", scope)
            for table, change in (("entries", "vector = NULL"), ("memories", "pending = 1")):
                tx.rows(
                    f"""UPDATE {table} NOT INDEXED SET {change}
                    WHERE scope = ? AND slot BETWEEN ? AND ?""",
                    (scope, *slot_range(scope)),
                )
        tx.rows("UPDATE scopes SET pending = live + past")
    engine.adopt(saved, Vectoriser(saved, embedder))
