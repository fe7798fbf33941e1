"""Small fitted models, and the files that hold them. `benchmarks/training/` makes each file."""

from pathlib import Path

FILES = Path(__file__).with_name("files")
