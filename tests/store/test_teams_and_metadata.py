"""Teams, documents, tags and metadata are found alike in both stores."""

import pytest
from traces import put_runs

from spanjudge.model.errors import BadInput

FOUND = {
    "type": "retrieval",
    "content": "returns",
    "documents": [{"id": "kb-7", "content": "Within 30 days"}],
}
RUNS = {
    "team": {
        "agent": "desk",
        "agents": ["triage", "billing"],
        "models": ["small", "large"],
        "tags": ["beta"],
        "input": "returns",
        "steps": [FOUND],
        "metadata": {"tenant": "acme", "plan": {"seats": 5, "paid": True}, "system_prompt": "Be kind"},
    },
    "paused": {
        "stop_reason": "paused",
        "model": "large",
        "steps": [{"type": "action", "tool_name": "refund", "state": "pending"}],
        "metadata": {"tenant": "acme=eu", "tenant=acme": "x", "star*": ["a", "b"]},
    },
    "plain": {"agent": "billing"},
}
QUERIES = {
    "agents:billing": "team plain",
    "agents:tri*": "team",
    "NOT agents:desk": "paused plain",
    "models:large": "team paused",
    "tag:beta": "team",
    "stop_reason:paused AND tools:refund AND tool_call_count:0": "paused",
    '"within 30 days"': "team",
    "kb-7": "team",
    "metadata.tenant:acme": "team",
    'metadata.tenant:"acme=eu"': "paused",
    "metadata.tenant:acme*": "team paused",
    "_exists_:metadata.tenant": "team paused",
    "metadata.plan.seats:5 AND metadata.plan.paid:true": "team",
    r"metadata.tenant\=acme:x AND metadata.star\*:b": "paused",
    'metadata:"tenant=acme"': "team",
    'metadata:"system_prompt=Be kind" OR metadata.ten:*': "",
}


def test_queries_find_the_same_runs(store):
    names = {run.id: name for name, run in zip(RUNS, put_runs(store, *RUNS.values()), strict=True)}
    for query, expected in QUERIES.items():
        assert {names[run_id] for run_id in store.run_ids(store.parse(query))} == set(expected.split()), query
    with pytest.raises(BadInput, match="metadata is compared as text"):
        store.parse("metadata.plan.seats:>10")


def test_metadata_adds_no_field_to_the_mapping(opensearch):
    from spanjudge.project.project import open_project

    with open_project() as project:
        put_runs(project.store, {})
        before = opensearch.get(f"/{opensearch.prefix}-runs/_mapping").json()
        put_runs(project.store, *({"metadata": {f"key{n}{m}": m for m in range(500)}} for n in range(9)))
        assert opensearch.get(f"/{opensearch.prefix}-runs/_mapping").json() == before
        assert project.store.count_runs(project.store.parse("metadata.key899:99")) == 1
