"""`amvl demo`."""

from typing import Annotated

from typer import Option

from amvl.cli import options, output


def demo(
    memories: Annotated[
        int, Option(metavar="N", min=100, max=10_000, help="How many everyday memories to store.")
    ] = 3000,
    embedder: Annotated[
        str, Option(metavar="NAME", help="`fast` needs no download, but misses more paraphrases.")
    ] = "default",
    as_json: options.Json = False,
) -> None:
    """Watch an old memory come back, in a temporary store."""
    from amvl.cli.demo import narration, story

    if not as_json:
        narration.introduce(memories)
    outcome = story.play(memories, embedder)
    if as_json:
        output.emit(outcome.shape())
    else:
        narration.tell(outcome)
