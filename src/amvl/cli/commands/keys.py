"""`amvl keys`."""

from typing import Annotated

from typer import Argument, Option, Typer

from amvl import shapes
from amvl.cli import options, output, stores, tables

app = Typer(
    help="Create, list and revoke the server's keys.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def create(
    scopes: Annotated[
        list[str] | None,
        Option("--scope", metavar="NAME", help="A scope it is for. Repeatable.  [default: all]"),
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="It can change nothing.")] = False,
    name: Annotated[str, Option(metavar="TEXT", help="A note on who holds it.")] = "",
    embedder: options.Embedder = None,
    target: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    with stores.open_or_create(target, embedder=embedder) as store:
        key, secret = store.keys.create(scopes=scopes or None, read_only=read_only, name=name)
    output.report(shapes.key(key) | {"key": secret}, secret, as_json=as_json)
    output.note(f"To revoke it: amvl keys revoke {key.id}")


@app.command("list")
def list_keys(target: options.Store = None, as_json: options.Json = False) -> None:
    """List the keys, without their secrets."""
    with stores.open_existing(target) as store:
        keys = store.keys.list()
    if as_json:
        output.emit([shapes.key(key) for key in keys])
        return
    rows = (
        (
            key.id,
            key.created_at.date().isoformat(),
            "read" if key.read_only else "write",
            key.name,
            "every scope" if key.scopes is None else ", ".join(map(repr, key.scopes)),
        )
        for key in keys
    )
    widths = {"ID": 12, "MADE": 10, "MAY": 5, "NAME": max([4, *(len(key.name) for key in keys)])}
    if not tables.table(widths, "SCOPES", rows):
        output.note("No keys yet. Make one with: amvl keys create")


@app.command()
def revoke(
    id: Annotated[str, Argument(metavar="ID", help="As `amvl keys list` shows it.")],
    target: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Revoke a key. Running servers refuse it at once."""
    with stores.open_existing(target) as store:
        store.keys.revoke(id)
    output.report({"revoked": id}, "Revoked.", as_json=as_json)
