"""The whole experiment: build the workload, replay it, and write the report."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from amvl.bench import timing
from amvl.bench.paper import ablation, runner, summary
from amvl.bench.paper.workload import Workload
from amvl.lifecycle.policy import Policy

POLICIES = ("ttl", "lru", "paper", "default", "exhaustive")

Say = Callable[[str], None]


def compare_policies(
    workload: Workload,
    names: Sequence[str],
    clients: int,
    out: Path | None,
    say: Say,
    exhaustive_stride: int = 1,
    http: bool = False,
) -> dict[str, Any]:
    presets = {name: Policy.preset(name) for name in names}
    if out is not None:
        from amvl.bench.paper import figures  # First, so that a missing extra wastes no run.
    traces = {}
    for name, policy in presets.items():
        say(name)
        own = workload.with_reads_every(exhaustive_stride if name == "exhaustive" else 1)
        traces[name] = timing.in_fresh_process(runner.replay_fresh, own, policy, clients, http)
    policies = {name: summary.summarise(workload, trace) for name, trace in traces.items()}
    report = _heading(workload) | {
        "clients": clients,
        "http": http,
        "policies": policies,
        "default_over_paper": summary.ratios(policies),
    }
    if out is not None:
        _save(out / "report.json", report)
        figures.draw(out, traces, policies)
    return report


def ablate(workload: Workload, out: Path | None, say: Say) -> dict[str, Any]:
    report = _heading(workload) | {"ablation": ablation.run(workload, say)}
    if out is not None:
        _save(out / "ablation.json", report)
    return report


def _heading(workload: Workload) -> dict[str, Any]:
    return {"machine": timing.machine(), "workload": summary.describe(workload)}


def _save(path: Path, report: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
