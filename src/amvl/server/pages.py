"""The dashboard's files. They hold no data, so they need no key."""

from importlib.resources import files

from fastapi import FastAPI
from starlette.responses import Response

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def mount(app: FastAPI) -> None:
    for file in (files(__package__) / "dashboard").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/dashboard/{file.name}"
            page = Response(file.read_bytes(), 200, _HEADERS, kind)
            app.router.add_route(path, page, ["GET"], include_in_schema=False)  # type: ignore[arg-type]
