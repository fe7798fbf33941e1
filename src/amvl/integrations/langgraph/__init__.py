"""LangGraph's `BaseStore`, kept in amvl."""

from importlib.util import find_spec

from amvl.errors import MissingExtra

if find_spec("langgraph") is None:
    raise MissingExtra.of("The LangGraph store", "langgraph")

from amvl.integrations.langgraph.store import AmvlStore

__all__ = ["AmvlStore"]
