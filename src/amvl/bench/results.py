"""What a benchmark gives back: lines of progress as it runs, then figures that fit in JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Say = Callable[[str], None]
Figures = dict[str, Any]


def save(path: Path, report: Figures) -> None:
    path.write_text(json.dumps(report, indent=1) + "\n", "utf-8")
