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


def holds_sql(node):
    """A pattern that is given to `re.compile` may name SQL's words, but is never run as SQL."""
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) and bool(SQL.search(node.value))
    is_pattern = isinstance(node, ast.Call) and ast.unparse(node.func) == "re.compile"
    return not is_pattern and any(map(holds_sql, ast.iter_child_nodes(node)))


@pytest.mark.parametrize("top", ["src", "tests"])
def test_no_folder_has_too_many_modules(top):
    modules = [path for path in (ROOT / top).rglob("*") if path.suffix in (".py", ".js")]
    counts = Counter(str(path.parent.relative_to(ROOT)) for path in modules)
    assert counts
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}


def test_sql_is_only_in_storage_and_index():
    modules = {path: ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}
    found = [path.relative_to(PACKAGE) for path, module in modules.items() if holds_sql(module)]
    assert Path("storage/memories.py") in found
    assert [path for path in found if path.parts[0] not in MAY_HOLD_SQL] == []


def test_a_pattern_is_not_sql_and_hides_none():
    pattern = 'LINE = re.compile("SELECT|INSERT INTO")'
    assert not holds_sql(ast.parse(pattern))
    assert holds_sql(ast.parse(f'{pattern}; tx.rows(f"SELECT {{name}}")'))
