"""The whole experiment: build the workload, replay it, and write the report."""

from collections.abc import Sequence
from pathlib import Path

from amvl.bench import results, timing
from amvl.bench.paper import ablation, runner, summary
from amvl.bench.paper.workload import Workload
from amvl.bench.results import Figures, Say
from amvl.lifecycle.policy import Policy

POLICIES = ("ttl", "lru", "paper", "default", "exhaustive")


def compare_policies(
    workload: Workload,
    names: Sequence[str],
    clients: int,
    out: Path | None,
    say: Say,
    exhaustive_stride: int = 1,
    http: bool = False,
) -> Figures:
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
        results.save(out / "report.json", report)
        figures.draw(out, traces, policies)
    return report


def ablate(workload: Workload, out: Path | None, say: Say) -> Figures:
    report = _heading(workload) | {"ablation": ablation.run(workload, say)}
    if out is not None:
        results.save(out / "ablation.json", report)
    return report


def _heading(workload: Workload) -> Figures:
    return {"machine": timing.machine(), "workload": summary.describe(workload)}
