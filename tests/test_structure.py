"""The rules of the layout that `lint-imports` cannot express."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/amvl"
MOST_MODULES = 15
MAY_HOLD_SQL = {"storage", "index", "bench"}
SQL = re.compile(
    r"\b(SELECT|WHERE \w+|PRAGMA|INSERT INTO|DELETE FROM|UPDATE \S+ SET|(ORDER|GROUP|INDEXED) BY"
    r"|(CREATE|ALTER|DROP) (TABLE|INDEX)|IS (NOT )?NULL)\b|\bIN [(?]"
)


def holds_sql(path):
    nodes = ast.walk(ast.parse(path.read_text("utf-8")))
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return any(isinstance(value, str) and SQL.search(value) for value in values)


@pytest.mark.parametrize("top", ["src", "tests"])
def test_no_folder_has_too_many_modules(top):
    modules = [path for path in (ROOT / top).rglob("*") if path.suffix in (".py", ".js")]
    counts = Counter(str(path.parent.relative_to(ROOT)) for path in modules)
    assert counts
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}


def test_sql_is_only_in_storage_and_index():
    found = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if holds_sql(path)]
    assert Path("storage/memories.py") in found
    assert [path for path in found if path.parts[0] not in MAY_HOLD_SQL] == []
