"""The MCP memory server's knowledge graph. Each observation and relation becomes a sentence."""

from collections.abc import Iterator

from amvl.importers.items import Entry, Item, Json, LeftOut, Skip

LISTS = ("entities", "relations")
"""As `read_graph` returns it."""


def is_part(record: Json) -> bool:
    if record.get("type") in ("entity", "relation", "_aim") and "text" not in record:
        return True
    return "entityType" in record or "relationType" in record


def _words(name: str) -> str:
    return name.replace("_", " ")


def read(place: str, record: Json) -> Iterator[Item]:
    if record.get("type") == "_aim":
        yield LeftOut("file markers")
    elif record.get("type") == "relation" or "relationType" in record:
        yield _relation(place, record)
    else:
        yield from _entity(place, record)


def _relation(place: str, record: Json) -> Item:
    parts = [record.get(name) for name in ("from", "relationType", "to")]
    if not all(isinstance(part, str) and part for part in parts):
        return Skip(place, "a relation needs from, relationType and to")
    metadata = dict(zip(("entity", "relation", "to"), parts, strict=True))
    return Entry(place, {"text": _words(" ".join(map(str, parts))), "metadata": metadata})


def _entity(place: str, record: Json) -> Iterator[Item]:
    name, kind = record.get("name"), record.get("entityType")
    observations = record.get("observations") or []
    if not (isinstance(name, str) and name and isinstance(observations, list)):
        yield Skip(place, "an entity needs a name and a list of observations")
        return
    metadata = {"entity": name, "entity_type": kind}
    for number, observation in enumerate(observations or [kind or "entity"], 1):
        inner = f"{place}, observation {number}"
        if isinstance(observation, str) and observation.strip():
            text = f"{_words(name)}: {observation.strip()}"
            yield Entry(inner, {"text": text, "metadata": metadata})
        else:
            yield Skip(inner, "it holds no text")
