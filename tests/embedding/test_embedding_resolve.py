"""Names, users' objects, and loading once."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from amvl.embedding import is_builtin, resolve
from amvl.embedding._once import once_per_process
from amvl.errors import InvalidInput, MissingExtra


@pytest.mark.parametrize("spec", ["default", "fast", "openai:nomic-embed-text:v1.5"])
def test_a_saved_name_resolves_again(spec):
    embedder = resolve(spec)
    assert is_builtin(spec)
    assert embedder.name == spec
    assert resolve(embedder) is embedder
    assert hasattr(embedder, "floors") == (":" not in spec)


@pytest.mark.parametrize("spec", ["", "Fast", "fast:x", "openai", "openai:", "openai: x", "a:b"])
def test_an_unknown_name_lists_the_known_ones(spec):
    assert not is_builtin(spec)
    with pytest.raises(InvalidInput, match="'default', 'fast', 'multilingual', 'openai:MODEL'"):
        resolve(spec)


@pytest.mark.parametrize(
    "fault", [{"name": ""}, {"name": 3}, {"dim": 0}, {"dim": 2.0}, {"dim": True}, {"embed": None}]
)
def test_a_users_object_is_checked(fault):
    sound = {"name": "mine", "dim": 2, "embed": list}
    assert resolve(SimpleNamespace(**sound)).name == "mine"
    with pytest.raises(InvalidInput, match=next(iter(fault))):
        resolve(SimpleNamespace(**sound | fault))


def test_a_class_is_not_an_embedder():
    with pytest.raises(InvalidInput, match="instance"):
        resolve(type(resolve("default")))


@pytest.mark.parametrize(
    ("spec", "module", "command"),
    [
        ("fast", "wordllama", r"\[fast\]"),
        ("openai:m", "openai", r"\[openai\]"),
        ("sentence-transformers:m", "sentence_transformers", "pip install sentence-transformers"),
    ],
)
def test_a_missing_package_names_its_install_command(monkeypatch, spec, module, command):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtra, match=command):
        resolve(spec)


def test_resolving_imports_nothing_heavy():
    script = """
import sys
from amvl.embedding import resolve
assert (resolve("default").dim, resolve("fast").dim) == (384, 256)
resolve(resolve("openai:m"))
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"onnxruntime", "tokenizers", "huggingface_hub", "openai", "wordllama", "safetensors"}
    assert not heavy.intersection(modules)


def test_racing_threads_share_one_load():
    @once_per_process
    def load(name):
        time.sleep(0.02)
        return object()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(load, ["a", "b"] * 8))) == 2


def test_a_failed_load_is_tried_again():
    divisors = [1, 0]
    load = once_per_process(lambda: 1 / divisors.pop())
    with pytest.raises(ZeroDivisionError):
        load()
    assert load() == load() == 1
