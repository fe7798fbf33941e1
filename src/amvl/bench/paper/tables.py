"""The report as tables of text."""

from collections.abc import Iterator, Mapping
from typing import Any

from amvl.bench.paper.workload import KINDS, READS
from amvl.bench.tables import Table

_TITLES = {"write": "Writes", "recall": "Recalls", "ask": "Asks", "all": "All requests"}
_SPLITS = {"first": "first asks", "repeat": "repeats", "return": "returns"}


def of(report: Mapping[str, Any]) -> Iterator[Table]:
    for budget in report.get("ablation", ()):
        title = f"{budget['vectors']:,} vectors, {budget['hot_cap']:,} hot"
        yield Table(title, {_SPLITS[name]: _arms(own) for name, own in budget["occasions"].items()})
    if policies := report.get("policies"):
        for kind in (*KINDS, "all"):
            yield Table(_TITLES[kind], {name: _kind(own, kind) for name, own in policies.items()})
        yield _found(policies, report["default_over_paper"])


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _kind(policy: Mapping[str, Any], kind: str) -> dict[str, str]:
    figures = policy["kinds"][kind]
    cells = {"requests": f"{figures['count']:,}"}
    cells["per second of the run"] = _number(figures["per_second"], ",.0f")
    cells |= {f"{point}, ms": f"{ms:,.2f}" for point, ms in figures["ms"].items()}
    cells |= {f"over {ms} ms": f"{share:.3%}" for ms, share in figures["share_over_ms"].items()}
    if kind == "all":
        cells["time in maintenance"] = f"{policy['maintenance_seconds'] / policy['seconds']:.1%}"
        cells["memories at the end"] = f"{policy['tiers'][-1]['count']:,}"
    if kind in READS:
        for measure in ("candidates", "vectors"):
            cells |= {f"{measure}, {p}": f"{figures[measure][p]:,.0f}" for p in ("p50", "p95")}
        cells["memories returned"] = f"{figures['memories']:.1f}"
        cells["tokens"] = f"{figures['tokens']:,.0f}"
        cells["mean value"] = _number(figures["value"], ".3f")
        cells["needed memories found"] = f"{figures['recall']['overall']:.3f}"
    return cells


def _found(policies: Mapping[str, Any], ratios: Mapping[str, float | None]) -> Table:
    labels = {"overall": "all reads", "per_question": "each question once", **_SPLITS}

    def column(values: Mapping[str, float | None], form: str) -> dict[str, str]:
        return {labels.get(n, f"aged {n} days"): _number(v, form) for n, v in values.items()}

    columns = {}
    for name, policy in policies.items():
        recall = policy["kinds"]["read"]["recall"]
        totals = {total: recall[total] for total in ("overall", "per_question")}
        columns[name] = column(totals | recall["by_occasion"] | recall["by_age"], ".3f")
    if ratios:
        columns["default/paper"] = column(ratios, ".2f")
    return Table("Needed memories found", columns)


def _arms(group: Mapping[str, Any]) -> dict[str, str]:
    cells = {"reads (questions)": f"{group['reads']:,} ({group['questions']:,})"}
    cells |= {name.replace("_", " "): f"{share:.3f}" for name, share in group["recall"].items()}
    for name, lead in group["lead_over"].items():
        cell = f"{lead['difference']:+.3f} ({_number(lead['error'], '.3f')})"
        cells[f"lead over {name.replace('_', ' ')} (s.e.)"] = cell
    return cells
