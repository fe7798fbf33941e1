"""`amvl bench`: measurements that anyone can repeat."""

from typer import Typer

from amvl.cli.bench.paper import paper
from amvl.cli.bench.quality import importance, recall, redaction, summaries
from amvl.cli.bench.speed import fairness, http, scale, soak, target, width

app = Typer(help="Measure recall and speed.", no_args_is_help=True, rich_markup_mode=None)

for command in (
    recall,
    importance,
    summaries,
    redaction,
    scale,
    paper,
    width,
    http,
    fairness,
    target,
    soak,
):
    app.command()(command)
