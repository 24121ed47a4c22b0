"""A LangGraph graph that looks pages up, and then lets an agent answer."""

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph


class Pages(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [
            Document(text, id=name, metadata={"source": f"{name}.md", "score": score})
            for name, text, score in shop.search(query)
        ]


def look_up(state):
    pages = Pages().invoke(state["messages"][-1].text)
    return {"messages": [("system", "\n".join(page.page_content for page in pages))]}


def answer(**config):
    clerk = create_agent(
        ChatOpenAI(model="gpt-4o-mini"),
        [shop.find_ticket, shop.send_text],
        name="clerk",
        middleware=[ToolRetryMiddleware(max_retries=0)],
    )
    graph = StateGraph(MessagesState).add_sequence([look_up, ("clerk", clerk)]).add_edge(START, "look_up")
    config = {"metadata": {"session_id": shop.SESSION, "user_id": shop.USER}, "tags": ["web"]} | config
    return (
        graph.compile(name="front_desk")
        .invoke({"messages": [("user", shop.QUESTION)]}, config)["messages"][-1]
        .text
    )
