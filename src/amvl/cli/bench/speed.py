"""The benchmarks of time: `scale`, `width`, `http`, `fairness`, `target` and `soak`."""

from typing import Annotated

from typer import Option

from amvl.cli import options, output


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
    from amvl._util import validation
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
    output.make_folder(out)
    figures = experiment.run(plan, output.running)
    if out is not None:
        report.save(figures, out)
    output.tables(figures, report.tables(figures), as_json=as_json)


def width(
    filler: options.Filler,
    size: Annotated[
        list[int] | None,
        Option(
            metavar="N",
            min=500,
            help="Memories in a store. May be repeated. By default 1,000 and 100,000.",
        ),
    ] = None,
    interface: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="library, cli, http or mcp. May be repeated. By default all four."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Time every operation through every interface, in a small store and a large one."""
    from amvl._util import validation
    from amvl.bench.width import experiment
    from amvl.bench.width.interfaces import INTERFACES

    names = [validation.choice("interface", name, INTERFACES) for name in interface or INTERFACES]
    report = experiment.run(filler, size or experiment.SIZES, names, output.running)
    output.tables(report, experiment.tables(report), as_json=as_json)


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


def fairness(
    load: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Such as long-adds. May be repeated. By default all."),
    ] = None,
    seconds: Annotated[
        float, Option(metavar="N", min=0.1, max=50, help="Of each load that repeats or lingers.")
    ] = 3,
    shared_key: Annotated[
        bool, Option("--shared-key", help="The other caller is another scope on the same key.")
    ] = False,
    postgres: options.Postgres = None,
    as_json: options.Json = False,
) -> None:
    """Measure how long one caller's worst loads make another wait."""
    from amvl._util import validation
    from amvl.bench import fairness as benchmark

    names = [validation.choice("load", name, benchmark.LOADS) for name in load or benchmark.LOADS]
    report = benchmark.run(names, seconds, postgres, output.running, shared_key=shared_key)
    output.tables(report, benchmark.tables(report), as_json=as_json)


def target(
    locomo: options.Locomo,
    filler: options.Filler,
    size: Annotated[int, Option(metavar="N", min=1000, help="Memories in the scope.")] = 100_000,
    seconds: Annotated[float, Option(metavar="N", min=0.1, help="Of each phase.")] = 15,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Step the load up and down, with a latency target and without."""
    from amvl.bench import pressure

    output.make_folder(out)
    report = pressure.run(locomo, filler, size, seconds, out, output.running)
    output.tables(report, pressure.tables(report), as_json=as_json)


def soak(
    locomo: options.Locomo,
    filler: options.Filler,
    size: Annotated[
        int, Option(metavar="N", min=500, help="Near-identical texts. Twice as many others.")
    ] = 50_000,
    as_json: options.Json = False,
) -> None:
    """Churn a store for three simulated years, and compare it with a fresh one."""
    from amvl.bench import soak as benchmark

    report = benchmark.run(locomo, filler, size, output.running)
    output.tables(report, benchmark.tables(report), as_json=as_json)
