"""The Python examples of each page run in order, in one namespace that begins with `amvl`.

To leave out an example that needs a service, put `<!-- not run -->` on the line above it.
"""

import re
from pathlib import Path

import pytest

import amvl

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"amvl": amvl, "__name__": "__main__"}
    try:
        for example in EXAMPLE.finditer(text):
            padding = "\n" * text.count("\n", 0, example.start(1))  # For true line numbers.
            exec(compile(padding + example[1], str(page), "exec"), names)
    finally:
        for store in names.values():
            if isinstance(store, amvl.Store):
                store.close()
    for path in tmp_path.glob("*.db"):
        with amvl.open(path) as store:
            assert store.check() == []


def test_the_manual_names_every_call_and_error():
    manual = (ROOT / "docs/python.md").read_text("utf-8")
    calls = [name for kind in (amvl.Store, amvl.Scope) for name in vars(kind) if name[0] != "_"]
    missing = [n for n in [*calls, *amvl.__all__] if not re.search(rf"[`.]{n}\b", manual)]
    assert missing == []
