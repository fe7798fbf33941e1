"""No message, log or repr gives away the password in a URL."""

import logging
import socket
import traceback

import pytest
from cluster import PASSWORD
from support import WordEmbedder

import amvl
from amvl.cli.app import run

pytestmark = pytest.mark.postgres_only

# Each half of a password is looked for, since a misread URL splits it.
HALVES = ["zq1x", "zq2x", *PASSWORD.split("-")[2:]]
FAILING = {
    "wrong password": "postgresql://amvl:zq1xzq2x@{up}/postgres",
    "closed port": "postgresql://amvl:zq1xzq2x@{down}/db",
    "missing database": "postgresql://amvl:{right}@{up}/missing",
    "short scheme": "postgres://amvl:zq1xzq2x@{up}/postgres",
    "parameter": "postgresql://amvl@{up}/postgres?password=zq1xzq2x",
    "parameter with &": "postgresql://amvl@{up}/postgres?password=zq1x&zq2x",
    "parameter with @": "postgresql://amvl?password=zq1x@{down}/zq2x",
    "parameter after &": "postgresql://amvl@{up}/postgres&password=zq1xzq2x",
    "parameter after a second ?": "postgresql://amvl@{up}/db?sslmode=disable?password=zq1x",
    "unknown parameter": "postgresql://amvl:zq1xzq2x@{up}/postgres?colour=red",
    "bad parameter": "postgresql://amvl:zq1xzq2x@{up}/postgres?connect_timeout=soon",
    "bad port": "postgresql://amvl:zq1xzq2x@{down}x/db",
    "open bracket": "postgresql://amvl:zq1xzq2x@[{down}/db",
    **{f"raw {mark}": f"postgresql://amvl:zq1x{mark}zq2x@{{up}}/postgres" for mark in "@/%#?: "},
    "not UTF-8": "postgresql://amvl:zq1x%ffzq2x@{up}/postgres",
    "other scheme": "mysql://amvl:zq1xzq2x@{down}/db",
    "driver scheme": "postgresql+psycopg://amvl:zq1xzq2x@{down}/db",
    "capitals": "POSTGRESQL://amvl:zq1xzq2x@{down}/db",
    "leading space": " postgresql://amvl:zq1xzq2x@{down}/db",
    "one slash": "postgresql:/amvl:zq1xzq2x@{down}/db",
    "keywords": "host=127.0.0.1 port={closed} password=zq1xzq2x",
}


@pytest.fixture(params=FAILING)
def failing(request, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as reserved:  # Bound but not listening, so it refuses.
        reserved.bind(("127.0.0.1", 0))
        closed = reserved.getsockname()[1]
        monkeypatch.setenv("PGHOST", "127.0.0.1")  # Where a misread URL would lead.
        monkeypatch.setenv("PGPORT", str(closed))
        yield FAILING[request.param].format(
            up=f"127.0.0.1:{cluster.port}",
            down=f"127.0.0.1:{closed}",
            closed=closed,
            right=PASSWORD,
        )


def assert_clean(said):
    assert not [half for half in HALVES if half in said], said


def test_no_error_shows_the_password(failing, caplog, tmp_path):
    with caplog.at_level(logging.DEBUG), pytest.raises(amvl.Error) as caught:
        amvl.open(failing, embedder="fast")
    error = caught.value
    while error is not None:  # Error trackers follow even a suppressed context.
        assert_clean("".join([repr(error), *traceback.format_exception(error)]))
        error = error.__cause__ or error.__context__
    assert_clean(caplog.text)
    assert not list(tmp_path.iterdir())


def test_no_failing_command_shows_the_password(failing, capsys):
    amvl.open("source.db", embedder="fast").close()
    for command in (
        ["serve", "--port", "0", "--store", failing],
        ["copy", "source.db", failing],
        ["stats", "--store", failing],
        ["copy", failing, "target.db"],
    ):
        for style in ([], ["--json"]):
            assert run(command + style) != 0
            said = "".join(capsys.readouterr())
            assert said and "Traceback" not in said
            assert_clean(said)


@pytest.mark.parametrize("form", ["usual", "short scheme", "parameter"])
def test_a_working_store_never_shows_the_password(target, form, tmp_path, capsys, caplog):
    url = {
        "usual": target,
        "short scheme": target.replace("postgresql:", "postgres:"),
        "parameter": f"{target.replace(f':{PASSWORD}', '')}?password={PASSWORD}",
    }[form]
    caplog.set_level(logging.DEBUG)
    with amvl.open(url, embedder=WordEmbedder()) as store:
        store.scope("alice").add("tea")
        assert store.location == target.replace(f":{PASSWORD}", "")
        assert_clean(f"{store!r} {vars(store._engine.database)}")
    for number, style in enumerate([[], ["--json"]]):
        assert run(["stats", "--store", url, *style]) == 0
        assert run(["copy", url, str(tmp_path / f"{number}.db"), *style]) == 0
        assert run(["copy", url, url, *style]) != 0
    assert_clean("".join([*capsys.readouterr(), caplog.text]))
