from functools import partial

import pytest
from support import neutral
from upstream import Upstream


@pytest.fixture(autouse=True)
def _no_llm_from_the_environment(monkeypatch):
    for name in ("URL", "MODEL", "KEY"):
        monkeypatch.delenv(f"AMVL_LLM_{name}", raising=False)


@pytest.fixture
def open_store(open_store, request):
    """Jobs run only in `maintain`, unless the test asks for `background`."""
    return partial(open_store, evaluator=neutral, background="background" in request.fixturenames)


@pytest.fixture
def background(monkeypatch):
    """Lets the store's own thread do jobs, and soon."""
    monkeypatch.setattr("amvl.engine.maintenance.worker.TICK_SECONDS", 0.02)
    monkeypatch.setattr("amvl.engine.maintenance.worker._JOBS_SECONDS", 0.02)


@pytest.fixture
def endpoint():
    with Upstream() as upstream:
        yield upstream
