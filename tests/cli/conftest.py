import json
from dataclasses import dataclass
from typing import Any

import pytest

from amvl.cli.app import run


@dataclass
class Result:
    status: int
    out: str
    err: str


class Cli:
    """Runs command lines in this process, on the test's own default store."""

    def __init__(self, capture: pytest.CaptureFixture[str]) -> None:
        self._capture = capture

    def __call__(self, *arguments: str) -> Result:
        return Result(run(arguments), *self._capture.readouterr())

    def json(self, *arguments: str) -> Any:
        result = self(*arguments, "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    def add(self, *arguments: str) -> str:
        return self.json("add", *arguments, "--embedder", "fast")["id"]

    def texts(self, *arguments: str) -> list[str]:
        return [memory["text"] for memory in self.json("list", *arguments)]

    def found(self, *arguments: str) -> list[str]:
        return [hit["memory"]["text"] for hit in self.json("recall", *arguments)["hits"]]


@pytest.fixture
def cli(capsys: pytest.CaptureFixture[str]) -> Cli:
    return Cli(capsys)
