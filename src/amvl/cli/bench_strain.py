"""`amvl bench target` and `amvl bench soak`."""

from typing import Annotated

from typer import Option

from amvl.cli import options, output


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

    if out is not None:
        out.mkdir(parents=True, exist_ok=True)  # Fail now, not after the run.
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
