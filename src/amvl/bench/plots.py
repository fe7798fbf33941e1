"""One look for every benchmark's plots. No pyplot, so no window and no global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amvl.errors import MissingExtra

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise MissingExtra.of("Drawing plots", "bench") from error

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#555555", "#CC79A7", "#56B4E9")


@contextmanager
def panels(
    path: Path, title: str, count: int = 1, *, width: float = 4.4, share_y: bool = True
) -> Iterator[list[Axes]]:
    """Yields `count` axes side by side, then saves them with one legend for all their labels."""
    figure = Figure((max(6.4, width * count), 4.2), dpi=130, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    row: list[Axes] = list(figure.subplots(1, count, sharey=share_y, squeeze=False)[0])
    for axes in row:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#E6E6E6", linewidth=0.7)
        axes.set_axisbelow(True)
    yield row
    for axis in (axis for axes in row for axis in (axes.xaxis, axes.yaxis)):
        if axis.get_scale() == "log":
            axis.set_major_formatter("{x:,.10g}")  # 0.1 and 10,000, not powers of ten.
            axis.set_minor_formatter("")
    named = {
        label: handle
        for axes in row
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if named:
        figure.legend(
            named.values(), named, loc="outside lower center", ncols=len(named), frameon=False
        )
    figure.savefig(path)
