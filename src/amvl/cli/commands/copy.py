"""`amvl copy`."""

from typing import Annotated

from typer import Argument

import amvl
from amvl.cli import options, output, progress, stores


def copy(
    source: Annotated[str, Argument(metavar="SOURCE", help="A store's file or URL.")],
    target: Annotated[str, Argument(metavar="TARGET", help="A new or empty store.")],
    as_json: options.Json = False,
) -> None:
    """Copy a whole store, between SQLite and PostgreSQL or within either.

    Nothing is embedded again. Safe to interrupt: run it again to go on.
    """
    with stores.open_existing(source) as store:
        held = store.vitals().memories
    with progress.bar("Copying", held.count + held.past) as advance:
        count = amvl.copy(source, target, progress=advance)
    output.report({"copied": count}, f"Copied {output.counted(count)}.", as_json=as_json)
