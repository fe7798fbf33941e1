"""A mistake gets a message and a status, and leaves nothing behind."""

import pytest

import amvl
from amvl.cli import stores

READS = [["list"], ["recall", "x"], ["context", "x"], ["stats"], ["scopes"], ["check"], ["policy"]]


@pytest.mark.parametrize("command", [*READS, ["get", "x"], ["erase", "--yes"], ["reembed"]])
def test_a_mistyped_store_is_not_made(cli, tmp_path, command):
    result = cli(*command, "--store", str(tmp_path / "typo" / "a.db"))
    assert (result.status, result.out) == (1, "")
    assert "there is no store at" in result.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", READS)
def test_the_default_store_starts_empty_and_unmade(cli, tmp_path, command):
    result = cli(*command)
    assert result.status == 0
    assert "warning" not in result.err
    assert cli.json(*command) is not None
    assert not list(tmp_path.iterdir())


def test_the_default_store_is_the_librarys(monkeypatch, tmp_path):
    monkeypatch.delenv("AMVL_STORE")
    monkeypatch.setattr("platformdirs.user_data_path", lambda name, *_: tmp_path / name)
    with amvl.open(embedder="fast") as store:
        assert stores.locate(None) == store.location


@pytest.mark.parametrize("arguments", [[" "], ["x", "--scope", ""], ["x", "--embedder", "nope"]])
def test_a_refused_add_makes_no_store(cli, tmp_path, arguments):
    assert cli("add", *arguments).status == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["get", "nope"], 1, "no memory with the id"),
        (["update", "nope"], 1, "nothing to change"),
        (["add", "\udcff"], 1, "surrogate"),
        (["add", "x", "--importance", "2"], 1, "between 0 and 1"),
        (["add", "x", "--embedder", "default"], 1, "reembed"),
        (["add", "x", "--metadata", '{"n": NaN}'], 1, "NaN"),
        (["add", "x", "--at", "yesterday"], 2, "2025-07-25"),
        (["list", "--where", "{"], 2, "expected JSON"),
        (["list", "--where", "null"], 2, "expected JSON"),
        (["list", "--where", '{"n": {"$like": 1}}'], 1, "unknown operator"),
        (["list", "--tier", "tepid"], 2, "warm"),
        (["recall", "x", "-k", "0"], 1, "k must be"),
        (["policy", '{"nope": 1}'], 1, "no field"),
        (["policy", "{"], 2, "expected JSON"),
        (["feedback", "x"], 2, "--useful"),
        (["delete"], 2, "either"),
        (["delete", "x", "--since", "2020-01-01"], 2, "either"),
        (["delete", "--where", "{}"], 2, "erase"),
        (["erase", "--scope", "", "--yes"], 1, "empty"),
        (["recal", "x"], 2, "No such command"),
    ],
)
def test_mistakes(cli, arguments, status, message):
    cli.add("tea")
    result = cli(*arguments)
    assert (result.status, result.out) == (status, "")
    assert message in result.err
    assert cli.texts() == ["tea"]


def test_a_file_that_is_no_store_is_left_alone(cli, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes\n" * 100)
    assert "not an amvl store" in cli("list", "--store", str(notes)).err
    assert notes.read_text() == "my notes\n" * 100


def test_ctrl_c_closes_the_store(cli, monkeypatch):
    cli.add("tea")
    closed, close = [], amvl.Store.close

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(amvl.Scope, "stats", interrupt)
    monkeypatch.setattr(amvl.Store, "close", lambda store: closed.append(close(store)))
    assert cli("stats").status == 130
    assert len(closed) == 1


def test_a_repeated_filter_is_refused(cli):
    cli.add("tea", "--metadata", '{"user": "b", "topic": "food"}')
    result = cli("delete", "--where", '{"user": "a"}', '--where={"topic": "food"}')
    assert (result.status, "--where can be given only once" in result.err) == (2, True)
    assert cli("erase", "--scope", "a", "--scope", "default").status == 2
    assert cli.texts() == ["tea"]


@pytest.mark.parametrize("command", ["backup", "export", "import", "list"])
def test_a_misplaced_url_is_not_repeated(cli, command):
    cli.add("tea")
    result = cli(command, "postgresql://app:hunter2@127.0.0.1/db")
    assert (result.status > 0, "URL" in result.err, "hunter2" in result.err) == (True, True, False)


def test_reading_leaves_an_empty_database_empty(cli, cluster):
    url = cluster.new_database()
    for command in (["check", "--store", url], ["copy", url, url]):
        result = cli(*command)
        assert (result.status, "there is no store at" in result.err) == (1, True)
    cli.add("tea", "--store", url, "--policy", "lru")
    assert cli.texts("--store", url) == ["tea"]
    cluster.drop_database(url)
