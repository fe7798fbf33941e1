"""A report as one picture."""

from pathlib import Path

from matplotlib.axes import Axes

from amvl.bench import plots
from amvl.bench.results import Figures
from systems import BASELINE

_OURS, _THEIRS = plots.COLOURS[0], "#8d949c"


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


def draw(report: Figures, path: Path) -> None:
    title = f"{report['size']:,} memories, the same vectors given to all"
    with plots.panels(path, title, 3) as row:
        _fill(report, *row)


def _fill(report: Figures, search: Axes, recall: Axes, load: Axes) -> None:
    names, rows = list(report["systems"]), list(report["systems"].values())
    colours = [_OURS if name.startswith(BASELINE) else _THEIRS for name in names]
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

    search.set_title("Search p50 / p99, ms (log scale)")
    recall.set_title("LoCoMo recall@10")
    load.set_title("Bulk load, rows/s")
