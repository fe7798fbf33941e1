"""A report as Markdown."""

from typing import Any

from systems import BASELINE

_LATENCIES = {
    "engine": "Search, engine alone",
    "engine_locomo": "Search, engine alone, LoCoMo questions",
    "end_to_end": "Search, end to end",
    "filtered": "Search, a filter that every row matches",
    "add": "One add",
}


def _figure(value: float, baseline: float | None, form: str) -> str:
    return f"{value:{form}}" + (f" ({value / baseline:,.2f}x)" if baseline else "")


def _column(row: dict[str, Any], base: dict[str, Any]) -> dict[str, str]:
    recall = row["recall"]
    cells = {
        "Recall@10": _figure(recall["at_10"], recall["baseline_at_10"] if base else None, ".3f"),
        "Recall@10: questions": f"{recall['count']:,}",
    }
    for key, label in (("load_per_second", "Bulk load, rows/s"), ("disk_mb", "On disk, MB")):
        cells[label] = _figure(row[key], base.get(key), ",.0f")
    for key, label in _LATENCIES.items():
        own, theirs = row.get(key), base.get(key) or {}
        for point in ("p50", "p99"):
            figure = _figure(own[point], theirs.get(point), ",.2f") if own else ""
            cells[f"{label}: {point}, ms"] = figure
        cells[f"{label}: calls timed"] = f"{own['count']:,}" if own else ""
    return cells


def markdown(report: dict[str, Any]) -> str:
    rows = report["systems"]
    base = rows.get(BASELINE, {})
    columns = [_column(row, {} if name == BASELINE else base) for name, row in rows.items()]
    table = [["", *rows], ["---", *["---:"] * len(rows)]]
    table += [[label, *(column[label] for column in columns)] for label in columns[0]]
    lines = [f"{report['size']:,} memories, `{report['embedder']}` embedder.", ""]
    lines += [f"| {' | '.join(cells)} |" for cells in table]
    if base:
        lines += ["", "In brackets: the figure over amvl's; for recall, on the same questions."]
    lines += [f"{name} was not run: {why}." for name, why in report["skipped"].items()]
    return "\n".join(lines)
