"""`amvl bench paper`."""

from typing import Annotated

from typer import BadParameter, Option

from amvl.cli import options, output


def paper(
    locomo: options.Locomo,
    filler: options.Filler,
    quick: Annotated[
        bool, Option("--quick", help="A short run, on a store too small to strain the budget.")
    ] = False,
    policy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="ttl, lru, paper, default or exhaustive. May be repeated. By default all five.",
        ),
    ] = None,
    embedder: options.BenchEmbedder = "fast",
    clients: Annotated[
        int, Option(metavar="N", min=1, max=64, help="Threads that send requests back to back.")
    ] = 1,
    http: Annotated[bool, Option("--http", help="Send them through the server.")] = False,
    exhaustive_stride: Annotated[
        int,
        Option(
            metavar="N",
            min=1,
            max=20,
            help="Give `exhaustive` one read in N. With all, it outlasts the other four together.",
        ),
    ] = 1,
    ablation: Annotated[
        bool,
        Option("--ablation", help="Instead, compare the lifecycle with recency and with no tiers."),
    ] = False,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Run the AMV-L paper's experiment, and measure what each policy forgets."""
    from amvl._util import validation
    from amvl.bench.paper import experiment, tables, workload

    if ablation and (policy or http or clients > 1):
        raise BadParameter("--ablation takes no --policy, --clients or --http")
    names = [validation.choice("policy", name, experiment.POLICIES) for name in policy or ()]
    output.make_folder(out)

    output.note("Building the workload")
    requests = workload.build(locomo, filler, embedder, workload.QUICK if quick else workload.FULL)
    if ablation:
        report = experiment.ablate(requests, out, output.running)
    else:
        report = experiment.compare_policies(
            requests,
            names or experiment.POLICIES,
            clients,
            out,
            output.running,
            exhaustive_stride,
            http,
        )
    output.tables(report, tables.of(report), as_json=as_json)
