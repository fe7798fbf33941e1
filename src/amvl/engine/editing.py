"""Changing and removing memories."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from amvl.engine import derived, drafts, endings, listing
from amvl.engine.core import Engine, Setup
from amvl.engine.jobs import planning
from amvl.engine.seating import enforce_caps, has_earned, reseat, seat_on_arrival
from amvl.engine.writer import Item, Writer, writing
from amvl.errors import InvalidInput
from amvl.filters.clauses import Clause
from amvl.lifecycle import value
from amvl.lifecycle.value import Seat
from amvl.storage import lineage, scopes
from amvl.storage.memories import Stored
from amvl.text import passages

_DELETE_AT_ONCE = 4096
_WORDS = ("text", "speaker", "metadata")  # What a summary or a fact copies.


def update(engine: Engine, name: str, id: str, changes: dict[str, Any]) -> Stored:
    """Apply checked arguments of `Scope.update`."""

    def attempt(setup: Setup) -> Stored:
        vectors, given = None, changes.get("vector")
        if "text" in changes:
            [vectors] = drafts.embed_or_defer(
                setup.vectoriser, [changes["text"]], [given], defer=False
            )
        with writing(engine, setup, name) as writer:
            row = listing.find(writer.memories, id)
            turns: set[str] = set()
            if "text" not in changes and given is not None:
                [vectors] = drafts.embed_passages(setup.vectoriser, [row.text], [given])
            if any(changes.get(part, getattr(row, part)) != getattr(row, part) for part in _WORDS):
                turns = derived.sources_of_facts(writer, row) | ({id} if engine.llm else set())
                _remove(writer, [], [row])
                row = listing.find(writer.memories, id)
                row.summary = None
            _rewrite(writer, row, changes, vectors)
            if turns and setup.policy.extract_facts:  # Or an outdated fact would stay current.
                said = writer.memories.by_id([*turns])
                planning.queue_facts(writer, sorted(said, key=attrgetter("seq")))
            return row

    return engine.run(attempt)


def _rewrite(
    writer: Writer, row: Stored, changes: dict[str, Any], vectors: Sequence[bytes | None] | None
) -> None:
    [(_, old_entries)] = writer.remove([row])
    text, metadata = changes.get("text", row.text), changes.get("metadata", row.metadata)
    if (text, metadata) != (row.text, row.metadata):
        revision = lineage.Revision(writer.now, row.metadata, row.text)
        lineage.keep_revision(writer.tx, writer.scope.id, row.seq, revision)
    if vectors is None and text == row.text:
        vectors = [entry.vector for entry in old_entries]
    row.pending = int(vectors is None or None in vectors)
    row.text, row.metadata = text, metadata
    row.speaker = changes.get("speaker", row.speaker)
    row.expires_at = changes.get("expires_at", row.expires_at)
    if row.digest is not None:
        row.digest = drafts.digest(drafts.identity_of(row))
    _revalue(writer, row, changes)
    endings.settle(writer, row)
    spans = passages.spans(text)
    if len(spans) - 1 != row.extra_count:
        row.extra_count = len(spans) - 1
        row.extra_first = writer.allocate(row.extra_count) if row.extra_count else 0
    writer.insert([Item(row, drafts.make_entries(row, spans, vectors))])
    enforce_caps(writer, {row.worth.seat})
    endings.pass_on(writer, [row])


def _revalue(writer: Writer, row: Stored, changes: dict[str, Any]) -> None:
    policy, worth = writer.policy, row.worth
    current = value.value_at(policy, worth, writer.now)
    value.touch(policy, worth, writer.now, changes.get("importance", current) - current)
    worth.volatility = changes.get("volatility", worth.volatility)
    if (pinned := int(changes.get("pinned", row.pinned))) != row.pinned:
        row.pinned = pinned
        if worth.seat != Seat.PAST:
            seat_on_arrival(policy, row)
    row.earned = int(has_earned(policy, row))


def feedback(engine: Engine, name: str, id: str, *, useful: bool) -> Stored:
    def attempt(setup: Setup) -> Stored:
        policy = setup.policy
        change = policy.useful_reward if useful else -policy.useless_penalty
        with writing(engine, setup, name) as writer:
            row = listing.find(writer.memories, id)
            reseat(
                writer, [row], lambda _: value.touch(policy, row.worth, writer.now, change, useful)
            )
            enforce_caps(writer, {row.worth.seat})
            return listing.find(writer.memories, id)

    return engine.run(attempt)


def discard(writer: Writer, rows: Sequence[Stored]) -> None:
    """Delete rows for good. The latest version of a key takes the earlier ones with it."""
    if not rows:
        return
    doomed = {row.seq: row for row in rows}
    for row in rows:
        if row.key is not None and row.superseded_at is None:
            doomed |= {version.seq: version for version in writer.memories.versions(row.key)}
    _remove(writer, [*doomed.values()], [*doomed.values()])


def _remove(writer: Writer, rows: list[Stored], sources: list[Stored]) -> None:
    """Delete `rows`, and whatever was made from `sources`."""
    gone = [*{row.seq: row for row in (*rows, *derived.made_from(writer, sources))}.values()]
    if gone:
        writer.remove(gone)
        lineage.forget_revisions(writer.tx, writer.scope.id, [row.seq for row in gone])
        derived.tidy_after(writer, gone)
        endings.pass_on(writer, gone)


def delete(engine: Engine, name: str, id: str) -> None:
    def attempt(setup: Setup) -> None:
        with writing(engine, setup, name) as writer:
            discard(writer, [listing.find(writer.memories, id)])

    engine.run(attempt)
    engine.database.purge()


def delete_where(engine: Engine, name: str, clause: Clause | None) -> int:
    if clause is None:
        raise InvalidInput("an empty filter would delete everything; use erase() for that")

    def attempt(setup: Setup) -> int:
        with writing(engine, setup, name) as writer:
            found = listing.matching(writer.tx, writer.scope, clause, past=True)
            doomed = [(row.seq, row.is_current(writer.now)) for row in found]
            for start in range(0, len(doomed), _DELETE_AT_ONCE):
                seqs = [seq for seq, _ in doomed[start : start + _DELETE_AT_ONCE]]
                rows = writer.memories.by_seq(seqs)
                _remove(writer, rows, rows)
            return sum(current for _, current in doomed)

    count = engine.run(attempt)
    engine.database.purge()
    return count


def erase(engine: Engine, name: str) -> int:
    with engine.database.write() as tx:
        if (scope := scopes.lock(tx, name)) is None:
            return 0
        scopes.erase(tx, scope)
    engine.views.forget(name)
    engine.database.purge()
    return scope.live + scope.past
