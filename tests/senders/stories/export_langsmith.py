"""Saves the runs that LangSmith's client would send, as the `Run` objects that it would get back.

LangSmith's server cannot be run locally, so the fields that it adds, such as token totals, stay null.
"""

import json
import sys
from pathlib import Path

import shop
import shop_graph
from langsmith import Client, schemas, traceable, tracing_context
from langsmith._internal._serde import dumps_json
from langsmith.wrappers import wrap_openai
from openai import OpenAI
from own_loop import converse

runs = {}


class Keeper(Client):
    def create_run(self, **run):
        self.update_run(run["id"], **run)

    def update_run(self, run_id, **fields):
        sent = json.loads(dumps_json({key: value for key, value in fields.items() if value is not None}))
        runs.setdefault(str(run_id), {}).update(sent)


@traceable(run_type="retriever")
def search(query):
    return [
        {"page_content": text, "type": "Document", "metadata": {"source": name}}
        for name, text, _ in shop.search(query)
    ]


@traceable(metadata={"session_id": shop.SESSION, "user_id": shop.USER}, tags=["web"])
def front_desk(question):
    tools = {tool.__name__: traceable(run_type="tool")(tool) for tool in (shop.find_ticket, shop.send_text)}
    pages = " ".join(page["page_content"] for page in search(question))
    return converse(wrap_openai(OpenAI()).chat.completions.create, tools, question, pages)


with tracing_context(enabled=True, client=Keeper(auto_batch_tracing=False, info={}, api_key="dummy")):
    print(shop_graph.answer() if sys.argv[1] == "graph" else front_desk(shop.QUESTION))

listed = [json.loads(schemas.Run(**run).model_dump_json(exclude={"attachments"})) for run in runs.values()]
Path("out/runs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in listed))
for run in listed:  # As `read_run(load_child_runs=True)` gives them.
    run["child_runs"] = [child for child in listed if child["parent_run_id"] == run["id"]]
Path("out/tree.json").write_text(json.dumps(listed[0]))
