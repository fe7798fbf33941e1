"""A temporary PostgreSQL cluster on loopback, run by a user other than root."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg
import pytest

PASSWORD = "pw-7731-canary"
_AS_USER = {"user": "nobody", "group": "nogroup"} if os.name == "posix" and not os.geteuid() else {}


def require(found, what):
    """Skip a test whose service is not installed, except where every test must run."""
    if not found:
        (pytest.fail if os.environ.get("AMVL_REQUIRE_SERVICES") else pytest.skip)(f"needs {what}")
    return found


def programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return Path(require(shutil.which("initdb") or (debian and debian[-1]), "PostgreSQL")).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def scratch_folder():
    folder = Path(tempfile.mkdtemp(prefix="amvl-"))
    if _AS_USER:
        shutil.chown(folder, **_AS_USER)
    return folder


def start_unprivileged(*command, **options):
    return subprocess.Popen(command, cwd="/", **_AS_USER, **options)


class Cluster:
    def __init__(self, *, fsync=False):
        self._programs, self._folder, self.port = programs(), scratch_folder(), free_port()
        self._names = count()
        self._settings = (
            f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if fsync else 'off'} "
            "-c max_connections=200"
        )
        (self._folder / "password").write_text(PASSWORD)
        self._run(
            *("initdb", "--no-sync", "-U", "amvl", "-E", "UTF8", "--no-locale", "-A", "md5"),
            f"--pwfile={self._folder / 'password'}",
        )
        self.start()

    def _run(self, program, *arguments):
        process = start_unprivileged(
            self._programs / program,
            *("-D", self._folder / "data", *arguments),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        assert process.wait() == 0, process.stderr.read()
        process.stderr.close()

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", self._folder / "log", "-o", self._settings)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def url(self, database, port=None):
        return f"postgresql://amvl:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def _administer(self, sql):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def new_database(self):
        name = f"store{next(self._names)}"
        self._administer(f"CREATE DATABASE {name} STRATEGY file_copy")
        return self.url(name)

    def drop_database(self, url):
        self._administer(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def close(self):
        try:
            self.stop()
        finally:
            shutil.rmtree(self._folder)
