"""A memory by its id or key, its history, and the pins."""

from amvl._util.times import LATEST
from amvl.engine.read.snapshot import Snapshot, reading
from amvl.engine.state import Engine
from amvl.lifecycle.value import TierState
from amvl.records import Memory
from amvl.storage import lineage
from amvl.storage.memories import not_found


def get(engine: Engine, name: str, id: str) -> Memory:
    if found := reading(engine, name, lambda s: s.presenter.memory(s.memories.get(id))):
        return found
    raise not_found(id)


def current(engine: Engine, name: str, key: str) -> Memory | None:
    def read(snapshot: Snapshot) -> Memory | None:
        memories, now = snapshot.memories, snapshot.now
        row = memories.version_at(key, LATEST)
        if row is not None and row.is_scheduled(now):
            row = next((each for each in memories.versions(key) if each.is_current(now)), None)
        return snapshot.presenter.memory(row) if row and row.is_current(now) else None

    return reading(engine, name, read)


def history(engine: Engine, name: str, id: str) -> list[Memory]:
    def read(snapshot: Snapshot) -> list[Memory]:
        row = snapshot.memories.get(id)
        versions = [row] if row.key is None else snapshot.memories.versions(row.key)
        revisions = lineage.revisions(snapshot.tx, snapshot.scope.id, versions)
        forms = []
        for version in versions:
            edited_at = None
            for ended, metadata, text in revisions.get(version.seq, ()):
                form = version.copy()
                form.tier_state, form.superseded_at, form.ends_at = TierState.PAST, ended, ended
                form.metadata, form.text, form.edited_at = metadata, text, edited_at
                forms.append(form)
                edited_at = ended
            forms.append(version)
        return [snapshot.presenter.memory(form) for form in forms]

    if found := reading(engine, name, read):
        return found
    raise not_found(id)


def pins(engine: Engine, name: str) -> list[Memory]:
    def read(snapshot: Snapshot) -> list[Memory]:
        rows = snapshot.memories.pinned()
        return [snapshot.presenter.memory(row) for row in rows if row.is_current(snapshot.now)]

    return reading(engine, name, read) or []
