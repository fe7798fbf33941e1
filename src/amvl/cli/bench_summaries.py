"""`amvl bench summaries`."""

from amvl.cli import options, output


def summaries(
    locomo: options.Locomo,
    embedder: options.BenchEmbedder = "default",
    as_json: options.Json = False,
) -> None:
    """Measure how much evidence reaches a prompt of 500 tokens, with and without summaries."""
    from amvl.bench import summaries as benchmark

    report = benchmark.run(locomo, embedder, output.running)
    output.tables(report, benchmark.tables(report), as_json=as_json)
