"""Background work and writers keep out of the way of searches, and lose nothing by it."""

import threading

from amvl.engine.maintenance import preload, scheduler
from amvl.index import entries
from amvl.storage.sqlite.read_priority import ReadPriority


def test_a_writer_waits_for_a_reader_but_only_for_its_allowance():
    courtesy = ReadPriority()
    courtesy.allowance = 60
    courtesy.give_way()
    assert courtesy.allowance == 60

    courtesy.begin_read()
    writer = threading.Thread(target=courtesy.give_way)
    writer.start()
    writer.join(0.05)
    assert writer.is_alive()
    courtesy.end_read()
    writer.join()

    courtesy.begin_read()
    courtesy.allowance = 0.001
    courtesy.give_way()
    assert courtesy.allowance <= 0


def test_rewards_written_in_slices_all_arrive(open_store):
    scope = open_store().scope("alice")
    ids = scope.add_many(f"topic{n}" for n in range(60))
    for n in range(60):
        scope.recall(f"topic{n}", k=1)
    while len(scope._engine.rewards):
        scheduler.flush_rewards(scope._engine, wait=True, most=7)
    other = open_store().scope("alice")
    assert [other.get(id).uses for id in ids] == [1] * 60


def test_a_preloaded_scope_reads_no_entries_and_still_follows_writes(scope, monkeypatch):
    ids = scope.add_many(f"note {n} on topic{n % 90}" for n in range(2_000))
    for _ in range(20):
        scope.recall("topic1", learn=False)
    while scope._engine.caches.of(scope.name).preloaded[1] < 2_000:
        preload.run(scope._engine, 1)
    with monkeypatch.context() as patched:
        patched.setattr(entries, "read_packed", None)
        assert scope.recall("note 1234", learn=False)[0].memory.id == ids[1234]
    scope.delete(ids[1234])
    assert ids[1234] not in [hit.memory.id for hit in scope.recall("note 1234")]
