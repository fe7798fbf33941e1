"""Random kills. AMVL_KILLS and AMVL_SEED make a longer or another run, and `-s` shows its tally."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ACTIVITIES = {"add", "import", "split", "reembed", "erasure", "checkpoint"}


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs fork and waitid")
def test_kills_lose_no_write_and_revive_no_deleted_memory(tmp_path: Path) -> None:
    kills, seed = int(os.environ.get("AMVL_KILLS", "30")), os.environ.get("AMVL_SEED", "0")
    driver = Path(__file__).with_name("crash_driver.py")
    result = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", driver, tmp_path, str(kills), seed],
        env=os.environ | {"PYTHONPATH": str(driver.parents[2])},
        capture_output=True,
        text=True,
        timeout=100 + 3 * kills,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    print(result.stdout)
    tally = json.loads(result.stdout)
    assert set(tally["landed"]) == ACTIVITIES
    assert min(tally["landed"].values()) >= kills // len(ACTIVITIES)
    assert tally["acknowledged"]["add"] and tally["acknowledged"]["delete"]
