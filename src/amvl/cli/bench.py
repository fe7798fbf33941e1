"""`amvl bench`: measurements that anyone can repeat."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from amvl.cli import bench_paper, bench_strain, bench_summaries, bench_width, options, output

app = Typer(help="Measure recall and speed.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def recall(
    locomo: options.Locomo,
    paraphrase: Annotated[
        Path | None, Option(metavar="PATH", help="A TSV file with the columns fact and question.")
    ] = None,
    embedder: options.BenchEmbedder = "default",
    policy: Annotated[str, Option(metavar="PRESET", help="The policy to score.")] = "default",
    postgres: options.Postgres = None,
    as_json: options.Json = False,
) -> None:
    """Score recall@10 on LoCoMo and on paraphrases."""
    from amvl.bench import recall as benchmark

    report = benchmark.run(locomo, paraphrase, embedder, policy, output.running, postgres)
    output.tables(report, benchmark.tables(report), as_json=as_json)


@app.command()
def scale(
    locomo: options.Locomo,
    filler: options.Filler,
    size: Annotated[
        list[int] | None,
        Option(
            metavar="N",
            min=1000,
            help="Memories in the scope. May be repeated. By default 1,000 to 1,000,000.",
        ),
    ] = None,
    placement: Annotated[
        list[str] | None,
        Option(metavar="WHERE", help="Of LoCoMo: first, last or scattered. By default all three."),
    ] = None,
    batch: Annotated[
        int | None, Option(metavar="N", min=1, help="Grow by batches of N, not in bulk.")
    ] = None,
    scopes: Annotated[
        int, Option(metavar="N", min=0, help="Also spread the largest size over N scopes.")
    ] = 10_000,
    queries: Annotated[int, Option(metavar="N", min=20, help="For each latency figure.")] = 2000,
    timing: Annotated[bool, Option(help="With --no-timing, measure retention alone.")] = True,
    embedder: options.BenchEmbedder = "fast",
    postgres: options.Postgres = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Measure latency, retention, memory and file size as a store grows."""
    from amvl import validation
    from amvl.bench.datasets import PLACEMENTS
    from amvl.bench.scale import experiment, report

    plan = experiment.Plan(
        locomo,
        filler,
        embedder,
        sorted(set(size or experiment.SIZES)),
        [validation.choice("placement", where, PLACEMENTS) for where in placement or PLACEMENTS],
        batch,
        scopes if timing else 0,
        queries if timing else 0,
        postgres,
    )
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)  # Fail now, not after the run.
    figures = experiment.run(plan, output.running)
    if out is not None:
        report.save(figures, out)
    output.tables(figures, report.tables(figures), as_json=as_json)


@app.command()
def http(
    locomo: options.Locomo,
    filler: options.Filler,
    size: Annotated[int, Option(metavar="N", min=1000, help="Memories in the scope.")] = 100_000,
    seconds: Annotated[float, Option(metavar="N", min=1, help="Of the run by 24 clients.")] = 300,
    as_json: options.Json = False,
) -> None:
    """Measure what the server adds to a search, and how it bears load."""
    from amvl.bench.gateway import experiment

    report = experiment.run(locomo, filler, size, seconds, output.running)
    output.tables(report, experiment.tables(report), as_json=as_json)


@app.command()
def importance(
    statements: Annotated[
        Path, Option(metavar="PATH", help="A TSV file with the columns fact and question.")
    ],
    filler: options.Filler,
    size: Annotated[int, Option(metavar="N", min=365, help="Lines of chatter.")] = 50_000,
    embedder: options.BenchEmbedder = "default",
    as_json: options.Json = False,
) -> None:
    """Measure what the evaluator does for statements in a year of chatter."""
    from amvl.bench import importance as benchmark

    report = benchmark.run(statements, filler, size, embedder, output.running)
    output.tables(report, benchmark.tables(report), as_json=as_json)


app.command()(bench_paper.paper)
app.command()(bench_summaries.summaries)
app.command()(bench_strain.target)
app.command()(bench_strain.soak)
app.command()(bench_width.width)
