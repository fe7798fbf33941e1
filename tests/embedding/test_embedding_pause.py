"""An outage pauses embedding for everyone. One caller's text never does."""

import numpy as np
import pytest

import amvl


class Picky:
    name, dim = "picky", 2

    def __init__(self):
        self.down, self.calls = False, 0

    def embed(self, texts):
        self.calls += 1
        if self.down or any("refused" in text for text in texts):
            raise ValueError(f"cannot embed {texts}")
        return np.ones((len(texts), 2))


@pytest.fixture
def picky(monkeypatch):
    monkeypatch.setattr("amvl.engine.vectoriser._SLOW_FAILURE_SECONDS", -1)
    return Picky()


def test_a_slowly_refused_text_pauses_nobody(open_store, picky):
    store = open_store(embedder=picky)
    for _ in range(3):
        with pytest.warns(amvl.EmbeddingWarning):
            store.scope("a").recall("a refused text")
    assert not store.scope("b").recall("tea").work.keyword_only


def test_an_outage_pauses_and_shows_nobody_anothers_text(open_store, picky):
    store = open_store(embedder=picky)
    picky.down = True
    with pytest.warns(amvl.EmbeddingWarning):
        store.scope("a").recall("my diagnosis")
    calls = picky.calls
    with pytest.warns(amvl.EmbeddingWarning) as caught:
        assert store.scope("b").recall("tea").work.keyword_only
    assert picky.calls == calls
    assert "diagnosis" not in str(caught[0].message)
