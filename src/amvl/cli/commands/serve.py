"""`amvl serve` and `amvl mcp`."""

import os
from typing import Annotated

from typer import Option

from amvl.cli import options, output, stores
from amvl.records import DEFAULT_SCOPE


def serve(
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any.")] = 8750,
    upstream: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="AMVL_UPSTREAM_URL",
            help="An OpenAI-compatible base URL, for chat. Its key goes in $AMVL_UPSTREAM_KEY.",
        ),
    ] = None,
    chat_tokens: Annotated[
        int, Option(metavar="N", min=1, help="The most that memories may add to a chat.")
    ] = 1000,
    recent_turns: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Send only a chat's last N exchanges.  [default: all]"),
    ] = None,
    max_queue: Annotated[
        int, Option(metavar="N", min=0, help="Searches that may wait, and as many writes.")
    ] = 128,
    embedder: options.Embedder = None,
    policy: options.Policy = None,
    target: options.Store = None,
    scope: options.StoreWideScope = None,
    as_json: options.Json = False,
) -> None:
    """Serve the HTTP API, chat, MCP and the dashboard.

    Every call needs a key. The first start makes one, unless $AMVL_API_KEY is set.
    """
    from amvl.server import app, running
    from amvl.server.settings import Settings

    settings = Settings(
        master_key=os.environ.get("AMVL_API_KEY", "").strip() or None,
        upstream=upstream,
        upstream_key=os.environ.get("AMVL_UPSTREAM_KEY", "").strip() or None,
        chat_tokens=chat_tokens,
        recent_turns=recent_turns,
        max_queue=max_queue,
    )
    with (
        running.listen(host, port) as listener,
        stores.open_or_create(target, embedder=embedder, policy=policy) as store,
        running.until_stopped(),  # A signal may come as soon as the address is printed.
    ):
        application = app.create_app(store, settings)
        url, secret = running.address(listener), None
        lines = [f"Serving {store.location} at {url}"]
        if settings.master_key is None and not store.keys.list():
            _, secret = store.keys.create(name="first start")
            lines.append(f"Your key, to every scope. It is not shown again:\n\n  {secret}\n")
        output.report({"url": url, "key": secret}, "\n".join(lines), as_json=as_json)
        print(end="", flush=True)
        store.warm_up()
        running.run(application, listener)


def mcp(
    read_only: Annotated[bool, Option("--read-only", help="Refuse every change.")] = False,
    embedder: options.Embedder = None,
    policy: options.Policy = None,
    target: options.Store = None,
    scope: options.Scope = DEFAULT_SCOPE,
    as_json: Annotated[bool, Option("--json", hidden=True)] = False,
) -> None:
    """Serve one scope to an MCP client, over stdin and stdout."""
    from amvl.access import Caller
    from amvl.mcp import stdio

    with stores.open_or_create(target, embedder=embedder, policy=policy) as store:
        stdio.serve(Caller(store, (store.scope(scope).name,), read_only), store.warm_up)
