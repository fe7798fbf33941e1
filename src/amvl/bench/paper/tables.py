"""The report as tables of text."""

from collections.abc import Iterator, Mapping

from amvl.bench.paper.workload import KINDS
from amvl.bench.results import Figures
from amvl.bench.tables import Table, cells

_TITLES = {"write": "Writes", "recall": "Recalls", "ask": "Asks", "all": "All requests"}
_SPLITS = {"first": "first asks", "repeat": "repeats", "return": "returns"}
_READ_ROWS = {
    "candidates, p50 / p95": "{candidates[p50]:,.0f} / {candidates[p95]:,.0f}",
    "vectors, p50 / p95": "{vectors[p50]:,.0f} / {vectors[p95]:,.0f}",
    "memories returned": "{memories:.1f}",
    "tokens": "{tokens:,.0f}",
    "mean value": "{value:.3f}",
    "needed memories found": "{recall[overall]:.3f}",
}


def of(report: Figures) -> Iterator[Table]:
    for budget in report.get("ablation", ()):
        title = f"{budget['vectors']:,} vectors, {budget['hot_cap']:,} hot"
        yield Table(title, {_SPLITS[name]: _arms(own) for name, own in budget["occasions"].items()})
    if policies := report.get("policies"):
        for kind in (*KINDS, "all"):
            yield Table(_TITLES[kind], {name: _kind(own, kind) for name, own in policies.items()})
        yield _found(policies, report["default_over_paper"])


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _kind(policy: Figures, kind: str) -> dict[str, str]:
    figures = policy["kinds"][kind]
    column = cells(figures, {"requests": "{count:,}", "per second of the run": "{per_second:,.0f}"})
    column |= {f"{point}, ms": f"{ms:,.2f}" for point, ms in figures["ms"].items()}
    column |= {f"over {ms} ms": f"{share:.3%}" for ms, share in figures["share_over_ms"].items()}
    if kind == "all":
        column["time in maintenance"] = f"{policy['maintenance_seconds'] / policy['seconds']:.1%}"
        column["memories at the end"] = f"{policy['tiers'][-1]['count']:,}"
    return column | cells(figures, _READ_ROWS)


def _found(policies: Figures, ratios: Mapping[str, float | None]) -> Table:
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


def _arms(group: Figures) -> dict[str, str]:
    column = {"reads (questions)": f"{group['reads']:,} ({group['questions']:,})"}
    column |= {name.replace("_", " "): f"{share:.3f}" for name, share in group["recall"].items()}
    for name, lead in group["lead_over"].items():
        cell = f"{lead['difference']:+.3f} ({_number(lead['error'], '.3f')})"
        column[f"lead over {name.replace('_', ' ')} (s.e.)"] = cell
    return column
