"""The benchmarks of what is kept and found: `recall`, `importance`, `summaries` and `redaction`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from amvl.cli import options, output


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


def summaries(
    locomo: options.Locomo,
    embedder: options.BenchEmbedder = "default",
    as_json: options.Json = False,
) -> None:
    """Measure how much evidence reaches a prompt of 500 tokens, with and without summaries."""
    from amvl.bench import summaries as benchmark

    report = benchmark.run(locomo, embedder, output.running)
    output.tables(report, benchmark.tables(report), as_json=as_json)


def redaction(
    filler: options.Filler,
    draws: Annotated[int, Option(metavar="N", min=1, help="Samples of each template.")] = 20,
    seed: Annotated[int, Option(metavar="N", help="For the made-up secrets.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Measure how many made-up secrets are missed, and how much ordinary text is changed."""
    from amvl.bench.redaction import experiment

    report = experiment.run(filler, draws, seed)
    output.tables(report, experiment.tables(report), as_json=as_json)
