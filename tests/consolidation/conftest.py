import pytest
from upstream import Upstream

from amvl.engine.maintenance.worker import Worker


@pytest.fixture(autouse=True)
def _jobs_only_in_maintain(request, monkeypatch):
    for name in ("URL", "MODEL", "KEY"):
        monkeypatch.delenv(f"AMVL_LLM_{name}", raising=False)
    if "background" not in request.fixturenames:
        monkeypatch.setattr(Worker, "_start_jobs", lambda _: None)


@pytest.fixture
def background(monkeypatch):
    """Lets the store's own thread do jobs, and soon."""
    monkeypatch.setattr("amvl.engine.maintenance.worker.TICK_SECONDS", 0.02)
    monkeypatch.setattr("amvl.engine.maintenance.worker._JOBS_SECONDS", 0.02)


@pytest.fixture
def endpoint():
    with Upstream() as upstream:
        yield upstream
