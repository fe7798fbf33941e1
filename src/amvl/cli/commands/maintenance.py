"""Commands for the store as a whole: `policy`, `check`, `maintain` and `reembed`."""

import json
from typing import Annotated

from typer import Argument, Exit, Option

from amvl.cli import options, output, parsing, progress, stores, tables


def policy(
    new: Annotated[
        str | None,
        Argument(
            metavar="PRESET|JSON",
            help="default, paper, lru, ttl or exhaustive; or the fields to change, as JSON.",
        ),
    ] = None,
    target: options.Store = None,
    scope: options.StoreWideScope = None,
    as_json: options.Json = False,
) -> None:
    """Show the store's policy, or save a new one."""
    if new is not None:
        stores.require(target)
    with stores.open_existing(target) as store:
        if new is not None:
            store.set_policy(parsing.policy(new, store.policy))
        settings = json.loads(store.policy.to_json())
    if as_json:
        output.emit(settings)
    else:
        tables.fields({name: json.dumps(value) for name, value in settings.items()})


def check(
    repair: Annotated[
        bool, Option("--repair", help="First rebuild every index from the memories themselves.")
    ] = False,
    target: options.Store = None,
    scope: options.StoreWideScope = None,
    as_json: options.Json = False,
) -> None:
    """Check the whole store, and fail if it is broken."""
    with stores.open_existing(target) as store, progress.bar("Checking"):
        if repair:
            store.repair()
        problems = store.check()
    verdict = "There is no store yet." if stores.is_missing(target) else "The store is sound."
    lines = "\n".join(map(output.one_line, problems)) or verdict
    output.report({"ok": not problems, "problems": problems}, lines, as_json=as_json)
    if problems:
        advice = "Restore a backup" if repair else "Back the store up, then add --repair"
        found = output.counted(len(problems), "problem", "problems")
        output.note(f"amvl: error: found {found}. {advice}.")
        raise Exit(1)


def maintain(
    target: options.Store = None,
    scope: options.StoreWideScope = None,
    as_json: options.Json = False,
) -> None:
    """Finish all background work now.

    Never needed for right answers, and every other command does a little of it.
    """
    with stores.open_existing(target) as store, progress.bar("Maintaining"):
        store.maintain()
    output.report({"ok": True}, "Maintenance is up to date.", as_json=as_json)


def reembed(
    embedder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Switch to default, fast, openai:MODEL or sentence-transformers:MODEL.",
        ),
    ] = None,
    target: options.Store = None,
    scope: options.StoreWideScope = None,
    as_json: options.Json = False,
) -> None:
    """Switch embedder, or embed what has no vector yet.

    Safe to interrupt: run it again to go on. Meanwhile keywords find everything.
    """
    stores.require(target)
    with stores.open_existing(target) as store:
        is_switch = embedder not in (None, store.embedder)
        counts = (store.scope(name).stats() for name in store.scopes())
        total = sum(s.count + s.past if is_switch else s.pending_vectors for s in counts)
        with progress.bar("Embedding", total) as advance:
            done = store.reembed(embedder, progress=advance)
        name = store.embedder
    sentence = f"Embedded {output.counted(done)}. The store's embedder is {name}."
    output.report({"embedded": done, "embedder": name}, sentence, as_json=as_json)
