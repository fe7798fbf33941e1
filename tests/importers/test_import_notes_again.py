"""A note that is imported again: after an edit, or by way of another folder."""

import json

import pytest
from import_samples import save, texts

import amvl
from amvl.importers import pipeline
from amvl.store import loader


@pytest.fixture
def load(store, tmp_path):
    """Writes a note, and imports the folder at the start of its path."""

    def write_and_import(name, content):
        save(tmp_path, name, content)
        return amvl.import_file(store, tmp_path / name.partition("/")[0])

    return write_and_import


def current(store):
    return sorted(memory.text for memory in store.scope("default").list())


@pytest.mark.parametrize("batch", [1, 100])
def test_an_edit_expires_only_the_old_text(store, load, monkeypatch, batch):
    monkeypatch.setattr(pipeline, "_BATCH_RECORDS", batch)
    load("v/a.md", "Tea\n\nIn Lyon\n\nA cat")
    tea = next(store.scope("default").list())
    report = load("v/a.md", "In Oslo\n\nTea")
    assert (report.imported, report.already_there, report.outdated) == (1, 1, 2)
    assert current(store) == ["In Oslo", "Tea"]
    assert texts(store) == ["Tea", "In Lyon", "A cat", "In Oslo"]
    assert store.scope("default").get(tea.id) == tea
    assert load("v/a.md", "In Oslo\n\nTea").outdated == 0
    load("v/a.md", "Tea\n\nIn Lyon")
    assert (current(store), len(texts(store))) == (["In Lyon", "Tea"], 4)
    assert (load("v/a.md", "").outdated, current(store)) == (2, [])


def test_an_absent_or_unreadable_note_is_left_alone(store, load, tmp_path):
    load("v/a.md", "Tea")
    load("v/b.md", "Rain")
    (tmp_path / "v/a.md").unlink()
    assert load("v/b.md", b"caf\xe9").skipped == 1
    assert current(store) == ["Rain", "Tea"]


def test_an_expiry_of_the_users_own_is_not_undone(store, load):
    load("v/a.md", "Tea")
    scope = store.scope("default")
    scope.update(next(scope.list()).id, expires_at=scope.now())
    load("v/a.md", "Rain")
    load("v/a.md", "Tea")
    assert current(store) == []


@pytest.mark.parametrize("paths", [("v", "v/sub", "v/sub/a.md"), ("v/sub/../sub/a.md", "v")])
def test_a_note_is_the_same_from_any_folder(store, tmp_path, paths):
    save(tmp_path, "v/sub/a.md", "Tea\n\nIn Lyon\n\nSecret")
    amvl.import_file(store, tmp_path / paths[0])
    scope = store.scope("default")
    scope.delete(next(scope.list(newest_first=True)).id)
    save(tmp_path, "v/sub/a.md", "Tea\n\nIn Oslo\n\nSecret")
    for path in paths[1:]:
        amvl.import_file(store, tmp_path / path)
    assert (current(store), len(texts(store))) == (["In Oslo", "Tea"], 3)


def test_another_folders_note_of_the_same_name_is_not_hidden(store, load):
    load("home/a.md", "Tea\n\nA cat")
    load("work/a.md", "Tea\n\nA desk")
    assert current(store) == ["A cat", "A desk", "Tea"]
    load("home/a.md", "A cat")
    assert current(store) == ["A cat", "A desk", "Tea"]
    load("work/a.md", "A desk")
    assert current(store) == ["A cat", "A desk"]


@pytest.mark.parametrize("folder", ["v", "v/sub"])
def test_paragraphs_stored_with_no_file_ids_are_recognised(store, tmp_path, folder):
    old, metadata = loader(store), {"by": "Ann", "file": "sub/a.md"}
    drafts = [
        old.draft({"text": t, "metadata": metadata}, json.dumps(["sub/a.md", [["by", "Ann"]], t]))
        for t in ("Tea", "Of another folder")
    ]
    old.store("default", drafts)
    save(tmp_path, "v/sub/a.md", "---\nby: Ann\n---\nTea")
    assert amvl.import_file(store, tmp_path / folder).imported == 0
    save(tmp_path, "v/sub/a.md", "---\nby: Ann\n---\nCoffee")
    amvl.import_file(store, tmp_path / folder)
    assert current(store) == ["Coffee", "Of another folder"]
