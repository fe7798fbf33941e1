"""`sentence-transformers:MODEL`, with a stand-in for that library."""

import sys
from types import ModuleType

import pytest

from amvl.embedding import _hub, embed, resolve


@pytest.fixture
def model_class(monkeypatch):
    class Model:
        cached = True

        def __init__(self, name, local_files_only=False):
            self.events.append("read cache" if local_files_only else "download")
            if local_files_only and not self.cached:
                raise OSError("not cached")

        def encode(self, texts, show_progress_bar):
            return [[1, 0, 0]] * len(texts)

        def encode_query(self, texts, show_progress_bar):
            return [[0, 1, 0]] * len(texts)

        def encode_document(self, texts, show_progress_bar):
            return [[0, 0, 1]] * len(texts)

    Model.events = []
    module = ModuleType("sentence_transformers")
    module.SentenceTransformer = Model
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(_hub, "require_reachable", lambda *_: Model.events.append("reach hub"))
    return Model


@pytest.fixture
def spec(request):
    # Models are shared by name within a process, so each test has its own.
    return f"sentence-transformers:org/{request.node.name}"


def test_a_cached_model_loads_once_late_and_offline(model_class, spec):
    first, second = resolve(spec), resolve(spec)
    assert (first.name, model_class.events) == (spec, [])
    assert first.dim == second.dim == 3
    assert model_class.events == ["read cache"]


def test_a_missing_model_is_downloaded(model_class, spec):
    model_class.cached = False
    assert resolve(spec).dim == 3
    assert model_class.events == ["read cache", "reach hub", "download"]


def test_queries_and_documents_get_their_own_prompts(model_class, spec):
    assert embed(resolve(spec), ["a"], query=True).tolist() == [[0, 1, 0]]
    assert embed(resolve(spec), ["a"]).tolist() == [[0, 0, 1]]


def test_older_versions_use_encode(model_class, spec):
    del model_class.encode_query, model_class.encode_document
    assert embed(resolve(spec), ["a"], query=True).tolist() == [[1, 0, 0]]
