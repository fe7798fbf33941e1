"""A LangGraph node that searches its store before it answers, and saves what the user said."""

import os
import sys
import uuid

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langsmith import tracing_context

from amvl.integrations.langgraph import AmvlStore

model = ChatOpenAI(model=os.environ.get("MODEL", "gpt-4o-mini"))


def answer(state: MessagesState, runtime: Runtime) -> dict:
    namespace, said = ("memories", runtime.context["user"]), state["messages"][-1].text
    notes = [item.value["text"] for item in runtime.store.search(namespace, query=said, limit=5)]
    system = "\n".join(["Notes from earlier conversations:", *notes])
    reply = model.invoke([("system", system), *state["messages"]])
    runtime.store.put(namespace, uuid.uuid4().hex, {"text": said})
    return {"messages": [reply]}


with AmvlStore(index={"fields": ["text"]}) as store, tracing_context(enabled=False):
    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")
    agent = graph.compile(store=store)
    for said in filter(None, map(str.strip, sys.stdin)):
        state = agent.invoke({"messages": [("user", said)]}, context={"user": "user-1"})
        print(state["messages"][-1].text)
