"""LangGraph's side. For each line `GRAPH STEPS JOBS` it runs that many, and prints the seconds."""

import os
import sqlite3
import sys
import time
import uuid

os.environ["LANGSMITH_TRACING"] = "false"

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph

folder, text = sys.argv[1:]
db = sqlite3.connect(f"{folder}/checkpoints.db", check_same_thread=False)
db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")


def turns(state):
    return sum(message.type == "ai" for message in state["messages"])


def graph(sends_back):
    """The model's node, and as in an agent a second that answers its call."""
    plan, then = StateGraph(MessagesState), "back" if sends_back else "model"
    plan.add_node("model", lambda _: {"messages": [AIMessage(text)]})
    plan.add_edge(START, "model")
    plan.add_conditional_edges("model", lambda state: then if turns(state) < steps else END)
    if sends_back:
        plan.add_node("back", lambda _: {"messages": [ToolMessage("Go on.", tool_call_id="1")]})
        plan.add_edge("back", "model")
    return plan.compile(checkpointer=SqliteSaver(db))


graphs = {"agent": graph(True), "model": graph(False)}
for line in sys.stdin:
    name, steps, jobs = line.split()
    steps, started = int(steps), time.perf_counter()
    for _ in range(int(jobs)):
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        asked = {"messages": [("user", "When is the rent due?")]}
        assert turns(graphs[name].invoke(asked, thread, durability="sync")) == steps
    print(time.perf_counter() - started, flush=True)
