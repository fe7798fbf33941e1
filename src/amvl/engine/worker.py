"""The thread that keeps an open store maintained."""

import logging
import threading
import time
from contextlib import suppress

from amvl.engine import maintenance
from amvl.engine.core import Engine
from amvl.errors import Error
from amvl.forks import reset_after_fork
from amvl.storage.database import Busy

TICK_SECONDS = 0.5
_CLOSING_SECONDS = 0.05
_CLOSING_SLICE = 64

_log = logging.getLogger("amvl")


class Worker:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stopped = False
        self.reset_in_child()
        reset_after_fork(self)
        engine.wake = self.start
        self.start()

    def reset_in_child(self) -> None:
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        if self._thread is None:
            with self._starting:
                if self._thread is None and not self._stopped:
                    self._thread = threading.Thread(target=self._run, name="amvl", daemon=True)
                    self._thread.start()

    def _run(self) -> None:
        engine, pause, complaint = self._engine, TICK_SECONDS, ""
        while not self._stopping.wait(pause):
            pause, started = TICK_SECONDS, time.monotonic()
            try:
                with suppress(Busy):
                    if maintenance.step(engine, engine.now(), wait=False, embed=True):
                        pause = time.monotonic() - started  # Leave half the time to requests.
                engine.database.tidy()
            except Error as error:
                if str(error) != complaint:
                    _log.warning("Maintenance failed, and will be tried again: %s", error)
                complaint = str(error)

    def close(self) -> None:
        """Stop, and take a short last turn: a process may never live to see the thread's first."""
        with self._starting:
            self._stopped = True
        self._stopping.set()
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join()
        engine, deadline = self._engine, time.monotonic() + _CLOSING_SECONDS
        try:
            # Only rewards and housekeeping are at stake, so a full disk must not fail the close.
            with suppress(Error):
                maintenance.flush_rewards(engine, wait=True)
                embed = engine.setup.vectoriser.used
                while maintenance.step(
                    engine, engine.now(), _CLOSING_SLICE, wait=False, embed=embed
                ):
                    if time.monotonic() > deadline:
                        break
        finally:
            engine.database.close()
            engine.views.clear()
