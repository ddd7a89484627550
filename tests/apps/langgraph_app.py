from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def find_booking(code: str) -> str:
    """Find a booking."""
    return f"{code} has 12A"


def build(stream):
    model = ChatOpenAI(model="theirs", streaming=stream).bind_tools([find_booking])
    graph = StateGraph(MessagesState)
    graph.add_node("desk", lambda state: {"messages": [model.invoke([("system", "Be helpful."), *state["messages"]])]})
    graph.add_node("tools", ToolNode([find_booking]))
    graph.add_edge(START, "desk").add_edge("tools", "desk").add_conditional_edges("desk", tools_condition)
    return graph.compile()


def run(input, stream):
    return build(stream).invoke({"messages": [("user", input)]})


graph = build(stream=False)
