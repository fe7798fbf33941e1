"""The fitted models ship with the package, and were not trained on what measures them."""

import csv
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from amvl.models import FILES
from amvl.text.passages import sentences

ROOT = Path(__file__).parents[2]
LEAST_WORDS = 4  # Anyone may write "Thanks again."


def sentences_in(paths):
    found = set()
    for path in paths:
        with path.open(encoding="utf-8") as file:
            _, *rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        for text in (cell for row in rows for cell in row):
            for start, end in sentences(text):
                found.add(tuple(re.findall(r"\w+", text[start:end].lower())))
    return {" ".join(words) for words in found if len(words) >= LEAST_WORDS}


def test_no_training_sentence_is_in_a_benchmark():
    training = sentences_in(ROOT.glob("benchmarks/training/*.tsv"))
    measuring = sentences_in(ROOT.glob("benchmarks/statements*.tsv"))
    assert len(training) > 1000 and len(measuring) > 200
    assert training & measuring == set()


@pytest.mark.skipif(not shutil.which("uv"), reason="uv builds the wheel")
def test_the_wheel_has_every_model_file(tmp_path):
    subprocess.run(["uv", "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True, timeout=100)
    [wheel] = tmp_path.glob("*.whl")
    names = {path.name for path in FILES.iterdir()}
    assert {"evaluator.npz", "default-384.npz", "ranking.json", "samples.json"} <= names
    with zipfile.ZipFile(wheel) as archive:
        for name in names:
            assert archive.read(f"amvl/models/files/{name}") == (FILES / name).read_bytes()
