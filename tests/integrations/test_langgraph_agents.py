"""A real graph, and LangMem's tools."""

import asyncio
import json
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langmem import create_manage_memory_tool, create_search_memory_tool
from langsmith import tracing_context

from amvl.integrations.langgraph import AmvlStore


@pytest.fixture(autouse=True)
def _no_tracing():
    with tracing_context(enabled=False):
        yield


class State(TypedDict):
    said: str
    known: list[str]


def turn(state: State, runtime):
    namespace = ("memories", runtime.context["user"])
    found = runtime.store.search(namespace, query=state["said"], limit=1)
    runtime.store.put(namespace, state["said"], {"text": state["said"]})
    return {"known": [item.value["text"] for item in found]}


def test_a_graph_remembers_across_threads_and_restarts(open_store):
    builder = StateGraph(State).add_node(turn).add_edge(START, "turn")

    def say(graph, thread, said, user="17"):
        config = {"configurable": {"thread_id": thread}}
        return graph.invoke({"said": said}, config, context={"user": user})["known"]

    with open_store() as store:
        graph = builder.compile(InMemorySaver(), store=AmvlStore(store))
        assert say(graph, "1", "my cat is Miso") == []
        say(graph, "1", "the locker code is 4417")
        assert say(graph, "2", "which cat") == ["my cat is Miso"]
    graph = builder.compile(InMemorySaver(), store=AmvlStore(open_store()))
    assert say(graph, "3", "locker code") == ["the locker code is 4417"]
    assert say(graph, "4", "locker code", user="18") == []


def test_langmem_creates_searches_updates_and_deletes(store):
    kv = AmvlStore(store)
    manage = create_manage_memory_tool(("memories",), store=kv)
    search = create_search_memory_tool(("memories",), store=kv)

    def contents(reply):
        return [item["value"]["content"] for item in json.loads(reply)]

    id = manage.invoke({"content": "drinks green tea"}).split()[-1]
    asyncio.run(manage.ainvoke({"content": "rides a bus"}))
    assert contents(search.invoke({"query": "tea", "limit": 1})) == ["drinks green tea"]
    manage.invoke({"action": "update", "id": id, "content": "drinks black tea"})
    assert contents(search.invoke({"query": "tea"})) == ["drinks black tea", "rides a bus"]
    manage.invoke({"action": "delete", "id": id})
    assert contents(asyncio.run(search.ainvoke({"query": "tea"}))) == ["rides a bus"]
