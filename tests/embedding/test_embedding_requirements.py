"""The versions that the extras ask for."""

import hashlib
import json
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

from amvl.embedding import _static

ROOT = Path(__file__).parents[2]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def test_psycopg_is_new_enough_to_wait_with_a_timeout():
    allowed = Requirement(EXTRAS["postgres"][0]).specifier
    assert list(allowed.filter(["3.3.0", "3.3.5", "3.3.6"])) == ["3.3.6"]


def test_fast_asks_only_for_the_release_that_needs_no_compiler():
    assert EXTRAS["fast"][0] == "wordllama==0.2.2.post0"
    assert EXTRAS["fast"][0] in (ROOT / "requirements.lock").read_text().split()


def test_fast_reads_the_files_that_stored_vectors_were_made_from():
    table, tokenizer = (
        distribution("wordllama").locate_file(name).read_bytes()
        for name in (_static._TABLE, _static._TOKENIZER)
    )
    parsed = json.dumps(json.loads(tokenizer), sort_keys=True).encode()
    assert hashlib.sha256(table).hexdigest().startswith("64b47a2dc493cb8e")
    assert hashlib.sha256(parsed).hexdigest().startswith("e431517545a0dc95")
