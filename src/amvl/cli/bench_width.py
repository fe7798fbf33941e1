"""`amvl bench width`."""

from typing import Annotated

from typer import Option

from amvl.cli import options, output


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
    from amvl import validation
    from amvl.bench.width import experiment
    from amvl.bench.width.interfaces import INTERFACES

    names = [validation.choice("interface", name, INTERFACES) for name in interface or INTERFACES]
    report = experiment.run(filler, size or experiment.SIZES, names, output.running)
    output.tables(report, experiment.tables(report), as_json=as_json)
