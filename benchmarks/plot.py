"""A report as one picture."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from systems import BASELINE

_OURS, _THEIRS = "#1f6fb2", "#8d949c"


def _bars(axes: Axes, values: list[float], labels: list[str], colours: list[str]) -> None:
    axes.bar_label(axes.barh(range(len(values)), values, 0.55, color=colours), labels, padding=4)
    axes.margins(x=0.3)


def _spans(axes: Axes, latencies: list[dict[str, float]], colours: list[str]) -> None:
    for line, (own, colour) in enumerate(zip(latencies, colours, strict=True)):
        low, high = own["p50"], own["p99"]
        axes.plot([low, high], [line, line], "o-", color=colour, linewidth=2.5)
        label = f"{low:,.1f} / {high:,.1f}"
        axes.annotate(label, (high, line), (8, 0), textcoords="offset points", va="center")
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.5, high * (high / low) ** 0.45)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.tick_params(which="minor", labelbottom=False)


def draw(report: dict[str, Any], path: Path) -> None:
    names, rows = list(report["systems"]), list(report["systems"].values())
    colours = [_OURS if name.startswith(BASELINE) else _THEIRS for name in names]
    figure = Figure((13, 1.4 + 0.42 * len(rows)), layout="constrained")
    figure.suptitle(f"{report['size']:,} memories, the same vectors given to all", weight="bold")
    search, recall, load = figure.subplots(1, 3, sharey=True, width_ratios=[1.4, 1, 1])

    _spans(search, [row["engine"] for row in rows], colours)
    search.set_yticks(range(len(names)), names)
    search.invert_yaxis()

    scores = [row["recall"] for row in rows]
    most = max(score["count"] for score in scores)
    labels = [
        f"{score['at_10']:.2f}" + (f" ({score['count']:,} asked)" if score["count"] < most else "")
        for score in scores
    ]
    _bars(recall, [score["at_10"] for score in scores], labels, colours)
    recall.set_xlim(0, 1)

    rates = [row["load_per_second"] for row in rows]
    _bars(load, rates, [f"{rate:,.0f}" for rate in rates], colours)

    titles = ("Search p50 / p99, ms (log scale)", "LoCoMo recall@10", "Bulk load, rows/s")
    for axes, title in zip((search, recall, load), titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(left=False)
    figure.savefig(path, dpi=130)
