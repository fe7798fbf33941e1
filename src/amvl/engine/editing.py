"""Changing and removing memories."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from amvl import validation
from amvl.engine import derived, drafts, endings, listing
from amvl.engine.core import Engine, Setup
from amvl.engine.jobs import planning
from amvl.engine.rewriting import rewrite
from amvl.engine.seating import enforce_caps, has_earned, reseat, seat_on_arrival
from amvl.engine.writer import Writer, writing
from amvl.errors import Conflict, InvalidInput
from amvl.filters.clauses import Clause
from amvl.lifecycle import value
from amvl.lifecycle.value import Seat
from amvl.storage import lineage, scopes, settings, tombstones
from amvl.storage.memories import Memories, Stored

_DELETE_AT_ONCE = 4096
_WORDS = ("text", "speaker", "metadata")  # What a summary or a fact copies.


def update(
    engine: Engine, name: str, id: str, changes: dict[str, Any], if_revision: int | None
) -> Stored:
    """Apply checked arguments of `Scope.update`."""

    def attempt(setup: Setup) -> Stored:
        vectors, given = None, changes.get("vector")
        validation.width(given, setup.saved.dim)
        if "text" in changes:
            [vectors] = drafts.embed_or_defer(
                setup.vectoriser, [changes["text"]], [given], defer=False
            )
        with writing(engine, setup, name) as writer:
            row = listing.find(writer.memories, id)
            if if_revision is not None:
                _require_unchanged(row, if_revision, writer.now)
            turns: set[str] = set()
            if "text" not in changes and given is not None:
                [vectors] = drafts.embed_passages(setup.vectoriser, [row.text], [given])
            reworded = any(changes.get(p, getattr(row, p)) != getattr(row, p) for p in _WORDS)
            if reworded:
                turns = derived.sources_of_facts(writer, row) | ({id} if engine.llm else set())
                _remove(writer, [], [row])
                row = listing.find(writer.memories, id)
            rewrite(writer, [row], lambda _: _edit(writer, row, changes, reworded), vectors)
            enforce_caps(writer, {row.worth.seat})
            endings.pass_on(writer, [row])
            if turns and setup.policy.extract_facts:  # Or an outdated fact would stay current.
                said = writer.memories.by_id([*turns])
                planning.queue_facts(writer, sorted(said, key=attrgetter("seq")))
            return row

    return engine.run(attempt)


def _require_unchanged(row: Stored, revision: int, now: int) -> None:
    if row.has_ended(now):
        ending = "been superseded" if row.is_superseded(now) else "expired"
        raise Conflict(f"the memory has {ending}, and was not changed")
    if row.revision != revision:
        raise Conflict(f"the memory is at revision {row.revision}, not {revision}; read it again")


def _edit(writer: Writer, row: Stored, changes: dict[str, Any], reworded: bool) -> None:
    text, metadata = changes.get("text", row.text), changes.get("metadata", row.metadata)
    if (text, metadata) != (row.text, row.metadata):
        revision = lineage.Revision(writer.now, row.metadata, "" if text == row.text else row.text)
        lineage.keep_revision(writer.tx, writer.scope.id, row.seq, revision)
        row.text, row.metadata, row.edited_at = text, metadata, writer.now
    row.speaker = changes.get("speaker", row.speaker)
    if reworded:
        row.summary = None
        row.digest = row.digest and drafts.digest(drafts.identity_of(row))
    # A pin outlives an expiry that nobody asked for.
    if "expires_at" in changes or (changes.get("pinned") and row.default_expiry):
        row.expires_at, row.default_expiry = changes.get("expires_at"), 0
    row.revision += 1
    _revalue(writer, row, changes)
    endings.settle(writer, row)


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


def with_earlier_versions(memories: Memories, rows: Sequence[Stored], now: int) -> list[Stored]:
    """What deleting these takes. The version that holds a key takes the earlier ones with it."""
    doomed = {row.seq: row for row in rows}
    for row in rows:
        if row.key is not None and not (row.is_superseded(now) or row.is_scheduled(now)):
            doomed |= {old.seq: old for old in memories.versions(row.key) if old.at <= row.at}
    return [*doomed.values()]


def discard(writer: Writer, rows: Sequence[Stored]) -> list[Stored]:
    """Delete rows for good, and return all that went."""
    doomed = with_earlier_versions(writer.memories, rows, writer.now)
    if doomed:
        _remove(writer, doomed, doomed)
    return doomed


def _remove(writer: Writer, rows: list[Stored], sources: list[Stored]) -> None:
    """Delete `rows`, and whatever was made from `sources`."""
    gone = [*{row.seq: row for row in (*rows, *derived.made_from(writer, sources))}.values()]
    if gone:
        writer.remove(gone)
        lineage.forget_revisions(writer.tx, writer.scope.id, [row.seq for row in gone])
        derived.tidy_after(writer, gone)
        for row in gone:
            if row.key is not None and row.is_scheduled(writer.now):
                endings.withdraw(writer, row.key, row.at)
        endings.pass_on(writer, gone)


def _bury(writer: Writer, rows: Sequence[Stored]) -> None:
    tombstones.add(writer.tx, writer.scope.id, (tombstones.digest(row.id) for row in rows))


def delete(engine: Engine, name: str, id: str) -> None:
    def attempt(setup: Setup) -> None:
        with writing(engine, setup, name) as writer:
            _bury(writer, discard(writer, [listing.find(writer.memories, id)]))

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
                _bury(writer, rows)
            return sum(current for _, current in doomed)

    count = engine.run(attempt)
    engine.database.purge()
    return count


def erase(engine: Engine, name: str) -> int:
    with engine.database.write() as tx:
        scope = scopes.lock(tx, name)
        settings.count_erasure(tx, name)
        if scope is None:
            return 0
        scopes.erase(tx, scope)
    engine.views.forget(name)
    engine.database.purge()
    return scope.live + scope.past
