"""The figures as tables and plots."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from amvl.bench.tables import Table
from amvl.bench.timing import pair

PAPER_SPEED_UP = 4.4
"""Of p99 over TTL, as the paper reports it."""

Figures = dict[str, Any]


def _column(figures: Figures) -> dict[str, str]:
    cells = {
        "load, memories/s": f"{figures['size'] / figures['load_seconds']:,.0f}",
        "file, MB": f"{figures['file_mb']:,.1f}",
    }
    if scores := [own["by_filter"]["none"] for own in figures.get("placements", {}).values()]:
        cells["recall@10, worst placement"] = f"{min(own['recall'] for own in scores):.3f}"
        cells["retention, worst placement"] = f"{min(own['retention'] for own in scores):.3f}"
        cells["requests over budget"] = f"{sum(own['over_budget'] for own in scores):,}"
    if quiet := figures.get("quiet"):
        busy = figures["busy"]
        cells["back to back, p50 / p99 ms"] = pair(quiet["closed_loop"]["none"])
        cells["open loop, quiet"] = pair(quiet["open_loop"])
        cells["open loop, beside a writer"] = pair(busy["open_loop"])
        cells["that writer's adds"] = pair(busy["adds"])
        cells["open and first result, ms"] = f"{figures['first_result_ms']:.1f}"
        cells["private memory, MB"] = f"{max(quiet['private_mb'], busy['private_mb']):,.0f}"
    if policies := figures.get("by_policy"):
        cells["ttl's p99 over default's"] = (
            f"{policies['ttl']['p99'] / policies['default']['p99']:.1f}"
        )
    return cells


def _filtered(figures: Figures) -> Iterator[tuple[str, dict[str, str]]]:
    for share, scores in figures["by_filter"].items():
        cells = {name: f"{scores[name]:.3f}" for name in ("recall", "retention", "overlap")}
        cells["requests short of k"] = f"{scores['short']:,}"
        if quiet := figures.get("quiet"):
            cells["p50 / p99 ms"] = pair(quiet["closed_loop"][share])
        yield share, cells


def tables(report: Figures) -> Iterator[Table]:
    columns = {f"{figures['size']:,}": _column(figures) for figures in report["sizes"]}
    if spread := report.get("spread"):
        columns[f"{spread['scopes']:,} scopes"] = _column(spread)
    yield Table("Memories", columns)
    largest = report["sizes"][-1]
    yield Table(f"Filters at {largest['size']:,}", dict(_filtered(largest)))
    if scan := report.get("numpy_scan_ms"):
        yield Table("Yardstick", {"ms": {"numpy scan of 100,000 x 384": f"{scan:.2f}"}})


def save(report: Figures, folder: Path) -> None:
    (folder / "scale.json").write_text(json.dumps(report, indent=1), "utf-8")
    if "quiet" not in report["sizes"][0]:
        return

    from amvl.bench import plots

    rows = report["sizes"]
    sizes = [figures["size"] for figures in rows]
    with plots.panels(folder / "scale.png", "Search latency as one scope grows") as [axes]:
        for label, phase, colour in (("quiet", "quiet", 0), ("100 adds/s", "busy", 1)):
            for point, style in (("p50", ":"), ("p99", "-")):
                times = [figures[phase]["open_loop"][point] for figures in rows]
                axes.plot(
                    sizes,
                    times,
                    style,
                    marker="o",
                    color=plots.COLOURS[colour],
                    label=f"{point}, {label}",
                )
        axes.set(xscale="log", xlabel="memories", ylabel="ms, open loop", ylim=(0, None))
        plots.plain_numbers(axes.xaxis)
    with plots.panels(folder / "ttl.png", "p99 against searching every live memory") as [axes]:
        tails = {
            policy: [figures["by_policy"][policy]["p99"] for figures in rows]
            for policy in ("default", "ttl")
        }
        for policy, times in tails.items():
            axes.plot(sizes, times, marker="o", label=policy)
        line = [PAPER_SPEED_UP * time for time in tails["default"]]
        axes.plot(sizes, line, ":", color="grey", label=f"{PAPER_SPEED_UP} x default")
        axes.set(xscale="log", yscale="log", xlabel="live memories", ylabel="p99, ms")
        plots.plain_numbers(axes.xaxis)
        plots.plain_numbers(axes.yaxis)
